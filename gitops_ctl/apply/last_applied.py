"""What an object is kept as while its change waits, read back from the object if need be. Pure."""

from typing import Any, NamedTuple

from gitops_ctl.apply import fields, ownership
from gitops_ctl.apply.fields import Fields
from gitops_ctl.apply.plan import applied_digest
from gitops_ctl.model.identity import Object
from gitops_ctl.model.metadata import with_metadata

_NOT_RESTORED = fields.at("metadata") | fields.at("status")


class LastApplied(NamedTuple):
    body: Object  # enough to create the object again
    ours: Fields | None = None  # if the body was read back, and so has other managers' values too

    def is_true_of(self, live: Object) -> bool:
        """A hand edit may have removed the digest. Another digest is of a change by another process."""
        return applied_digest(live) in (None, applied_digest(self.body))

    def body_for(self, live: Object | None, manager: str) -> Object:
        """What to apply. An object that exists is not given the values that are another manager's."""
        if live is None or self.ours is None:
            return self.body
        owned = fields.union([self.ours, ownership.applied_by(live, manager) or {}])
        return _extracted(self.body, owned, ownership.held_by_others(live, manager))


def applied_version(live: Object, manager: str) -> str | None:
    """The API version of the last apply, in which the object has to be read for `read_back`."""
    return _entry(live, manager).get("apiVersion")


def read_back(live: Object, manager: str) -> LastApplied | None:
    """None if someone has edited the object by hand, or it was read in another API version."""
    if applied_version(live, manager) != live["apiVersion"]:
        return None
    if ownership.has_hand_edits(live, {}) or ownership.has_lost_our_fields(live):
        return None
    # Git may declare a value that is now a controller's, such as a shared selector or an ignored image.
    others = (ownership.fields_of(each) for each in ownership.entries(live) if ownership.is_third_party(each))
    theirs = fields.split(fields.union([*others, ownership.REPLICAS]), _NOT_RESTORED)[0]
    ours = ownership.fields_of(_entry(live, manager))
    return LastApplied(_extracted(live, fields.union([ours, theirs]), {}), ours)


def _entry(live: Object, manager: str) -> Object:
    return next((each for each in ownership.entries(live) if ownership.is_applied_by(each, manager)), {})


def _extracted(obj: Object, owned: Fields, theirs: Fields) -> Object:
    header = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": {}}
    identity = {name: value for name, value in obj["metadata"].items() if name in ("name", "namespace")}
    return with_metadata(header | _part(obj, owned, theirs), **identity)


def _part(value: Any, owned: Fields, theirs: Fields) -> Any:
    """The part of the value that is in `owned`. A leaf is taken whole, unless `theirs` goes on below it."""
    if not (owned or theirs):
        return value
    if isinstance(value, dict):
        members = ((name, f"f:{name}") for name in value if f"f:{name}" in owned)
        return {name: _part(value[name], owned[each], theirs.get(each, {})) for name, each in members}
    if isinstance(value, list):
        items = ((item, fields.member_for(owned, item)) for item in value)
        return [_part(item, owned[each], theirs.get(each, {})) for item, each in items if each]
    return value
