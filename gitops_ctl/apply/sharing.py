"""Living with an object's other field managers: which of their fields stay, and which go. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass

from gitops_ctl.apply import field_paths, fields, ignore, ownership, shared_values
from gitops_ctl.apply.field_paths import Path
from gitops_ctl.apply.fields import Fields
from gitops_ctl.apply.sensitive import is_sensitive
from gitops_ctl.model.identity import Key, Object


@dataclass(frozen=True, slots=True)
class Sharing:
    live: Object
    manager: str
    ours: Fields | None  # None if the manager has yet to apply the object
    rules: ignore.Rules  # those that match the object
    left_alone: Fields  # whoever writes them

    def without_their_values(self, body: Object, *, is_current: bool) -> Object:
        """The body without the fields that Git declares and that now stay with another manager."""
        ours = self.ours
        if self.rules:
            body = ignore.with_live_parts(self.rules, body, self.live, self.manager)
        for entry in ownership.entries(self.live):
            if ownership.is_own(entry) or entry.get("subresource") == "status":
                continue
            ignored = ignore.ignored(self.rules, entry, self.live)
            for path, wanted in list(field_paths.leaves(ownership.fields_of(entry), body)):
                found = field_paths.value_at(self.live, path)
                if wanted is None or wanted == found or field_paths.node_at(ours, path) is not None:
                    continue
                is_unchanged = (
                    is_current or ours is None or shared_values.was_applied(self.live, path, wanted)
                )
                is_addition = wanted == "" or (
                    isinstance(wanted, dict | list)
                    and (is_unchanged or not wanted)
                    and shared_values.extends(found, wanted)
                )
                if field_paths.is_inside(path, ignored) or (is_addition and self._may_add(entry, path)):
                    body = field_paths.with_value(body, path, None)
        return body

    def has_unwanted_fields(self, body: Object) -> bool:
        return any(
            self._divided(entry, body, ownership.is_hand_edit(entry), {})[0]
            for entry in ownership.entries(self.live)
            if "subresource" not in entry and not ownership.is_applied_by(entry, self.manager)
        )

    def managed_fields_for(self, body: Object) -> list[Object] | None:
        """The managedFields under which an apply of the body removes all that must go. None if they do."""
        ours = self.ours
        takes_all = ownership.is_predecessor if ours is None else ownership.is_hand_edit
        dropped = field_paths.absent_from(fields.split(ours or {}, self._spared())[0], body)
        leaving = field_paths.as_fields(part for each in dropped for part in field_paths.parts(*each))
        return ownership.redistributed(
            self.live,
            self.manager,
            lambda entry: self._divided(entry, body, takes_all(entry), leaving),
            self.left_alone,
        )

    def _divided(
        self, entry: Object, body: Object, takes_all: bool, leaving: Fields
    ) -> tuple[Fields, Fields]:
        """An entry's fields in two: those that we take, and those that it keeps."""
        owned, ignored = ownership.fields_of(entry), ignore.ignored(self.rules, entry, self.live)
        if takes_all:
            return ownership.all_but(entry, fields.covering(ignored, self.left_alone))
        if ownership.is_own(entry):
            return {}, owned
        open_to_us = fields.split(owned, fields.covering(ignored, self.left_alone))[0]
        unwanted = field_paths.as_fields(self._sensitive_additions(open_to_us, body))
        if entry["operation"] == "Update":  # it wrote the same value once, which is no wish to keep it
            unwanted = fields.covering(unwanted, leaving)
        taken = fields.split(open_to_us, unwanted)[1]
        return taken, fields.without(owned, taken) if taken else owned

    def _sensitive_additions(self, theirs: Fields, body: Object) -> Iterator[Path]:
        kind = Key.of(self.live).group_kind
        for path, node in field_paths.absent_from(theirs, body):
            if is_sensitive(kind, path, node) and field_paths.value_at(self.live, path) not in (None, {}, []):
                yield path

    def _may_add(self, entry: Object, path: Path) -> bool:
        """People and other deployment tools may not, and nobody may add to a sensitive field."""
        return not (ownership.is_predecessor(entry) or is_sensitive(Key.of(self.live).group_kind, path))

    def _spared(self) -> Fields:
        return fields.covering(ownership.SPARED, self.left_alone)
