"""Reading back from an object what a field manager last applied to it. Pure."""

from typing import Any

import msgspec

from gitops_ctl.apply import ownership
from gitops_ctl.apply.fields import Fields
from gitops_ctl.model.identity import Object
from gitops_ctl.model.metadata import with_metadata


def last_applied(live: Object, manager: str) -> Object | None:
    """None if that cannot be told, because someone has edited the object or its API version has changed."""
    entry = next((each for each in ownership.entries(live) if ownership.is_applied_by(each, manager)), None)
    if not entry or entry.get("apiVersion") != live["apiVersion"] or ownership.has_hand_edits(live, {}):
        return None
    if ownership.has_lost_our_fields(live):
        return None
    obj = {"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": {}}
    identity = {name: value for name, value in live["metadata"].items() if name in ("name", "namespace")}
    return with_metadata(obj | _owned(live, entry.get("fieldsV1") or {}), **identity)


def _owned(value: Any, fields: Fields) -> Any:
    if not fields:
        return value
    if isinstance(value, dict):
        return {
            name: _owned(each, fields[f"f:{name}"]) for name, each in value.items() if f"f:{name}" in fields
        }
    if not isinstance(value, list):
        return value
    members = [(msgspec.json.decode(name[2:]), below) for name, below in fields.items() if name != "."]
    return [
        _owned(item, below)
        for item in value
        for key, below in members
        if item == key or (isinstance(item, dict) and isinstance(key, dict) and key.items() <= item.items())
    ]
