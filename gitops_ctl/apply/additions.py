"""What other field managers have added to the spec or data of an object that we apply. Pure."""

from collections.abc import Iterator
from typing import NamedTuple

from gitops_ctl.apply import field_paths, fields, ownership
from gitops_ctl.apply.field_paths import Path
from gitops_ctl.apply.fields import Fields
from gitops_ctl.model.identity import Object

_UNLISTED = fields.union([ownership.SPARED, ownership.REPLICAS])


class Addition(NamedTuple):
    path: str  # such as spec.template.spec.containers[web].env[DEBUG]
    manager: str

    def __str__(self) -> str:
        return f"{self.path} (by {self.manager})"


def additions(live: Object) -> list[Addition]:
    """Read from managedFields alone, so the metadata of an object is enough. Empty unless we apply it."""
    live = ownership.with_string_data_as_data(live)
    others = [entry for entry in ownership.entries(live) if ownership.is_third_party(entry)]
    if not others:
        return []
    sync = ownership.sync_of(live)
    ours = ownership.applied_by(live, ownership.sync_manager(sync) if sync else ownership.CHILDREN)
    if ours is None:
        return []
    found = set()
    for entry in others:
        owned = {name: below for name, below in ownership.fields_of(entry).items() if name != "f:metadata"}
        for path in _beyond(fields.split(owned, _UNLISTED)[0], ours):
            if field_paths.value_at(live, path) not in ({}, []):
                found.add(Addition(field_paths.as_text(path), entry.get("manager", "unknown")))
    return sorted(found)


def _beyond(theirs: Fields, ours: Fields, path: Path = ()) -> Iterator[Path]:
    for member, below in theirs.items():
        if member in ours:
            yield from _beyond(below, ours[member], (*path, member))
        elif member != ".":
            yield from field_paths.parts((*path, member), below)
