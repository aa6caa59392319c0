"""Field sets in the format of managedFields, and predicting server-side apply from them. Pure."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import msgspec

Fields = dict[str, "Fields"]
"""A tree keyed by `f:name`, `k:{"key":…}` or `v:value`. An empty node is a leaf; `.` is the node itself."""


_ITSELF: Fields = {".": {}}
_ABSENT: Any = object()
_BLANK: tuple[Any, ...] = (None, "", [], {})
_DEFAULT_KEYS = {"protocol": "TCP"}
# Reordering these lists changes what runs, yet managedFields does not show it.
_ORDERED = ("env", "initContainers")


def at(*path: str) -> Fields:
    return {f"f:{path[0]}": at(*path[1:])} if path else {}


def union(sets: Iterable[Fields]) -> Fields:
    merged: Fields = {}
    for fields in sets:
        for name, below in fields.items():
            if name not in merged:
                merged[name] = below
            elif merged[name] or below:
                merged[name] = union([merged[name] or _ITSELF, below or _ITSELF])
    return merged


def covering(first: Fields, second: Fields) -> Fields:
    """The union of two sets in which a leaf stands for all below it."""
    return first | {
        name: (below and first[name] and covering(first[name], below)) if name in first else below
        for name, below in second.items()
    }


def without(fields: Fields, taken: Fields) -> Fields:
    """The fields that are not in `taken`. A map or list that loses all its members goes too."""
    left: Fields = {}
    for name, below in fields.items():
        if name not in taken:
            left[name] = below
        elif (rest := without(below, taken[name])).keys() - {"."}:
            left[name] = rest
    return left


def split(fields: Fields, spared: Fields) -> tuple[Fields, Fields]:
    """The fields outside `spared`, and those inside. A leaf of `spared` stands for all below it."""
    outside: Fields = {}
    inside: Fields = {}
    for name, below in fields.items():
        if name not in spared or (spared[name] and not below):
            outside[name] = below
        elif not spared[name]:
            inside[name] = below
        else:
            below_outside, below_inside = split(below, spared[name])
            if below_inside:
                inside[name] = below_inside
            if below_outside.keys() - {"."} or (below_outside and not below_inside):
                outside[name] = below_outside
    return outside, inside


def drifted(desired: Any, live: Any, ours: Fields | None, theirs: Fields | None) -> bool:
    """Whether someone else changed or removed a value that we applied.

    Whoever changes a field takes it over. So a value that differs but is still ours was changed during our
    own write, by defaulting, normalising or a webhook, and applying again would not help.
    """
    if desired is None or desired == live:
        return False
    if ours is None and theirs == {} and live:  # another manager replaced an atomic value
        return True
    if isinstance(desired, dict):
        return _map_drifted(desired, live, ours, theirs)
    if not isinstance(desired, list):
        return ours is None
    if not ours:  # an empty keyed list has no owner, so that alone is not drift
        return bool(desired) and (ours is None or bool(theirs))
    found = {member_for(ours, item): item for item in _items(live)}
    return any(
        drifted(item, found.get(member), ours[member], _below(theirs, member))
        if (member := member_for(ours, item))
        else item not in _items(live)
        for item in desired
    )


def _map_drifted(desired: dict[str, Any], live: Any, ours: Fields | None, theirs: Fields | None) -> bool:
    if not desired:
        return ours is None and live is None
    live = live if isinstance(live, dict) else {}
    # If we own the map as a leaf, it is atomic and still ours, unless all its keys were taken or removed.
    if ours == {} and not theirs and any(name in live or value in _BLANK for name, value in desired.items()):
        return False
    for name, value in desired.items():
        if value != (found := live.get(name)):
            own = _below(ours, field := f"f:{name}")
            if drifted(value, found, own, _below(theirs, field)):
                return True
            if name in _ORDERED and _is_reordered(value, found, own or {}):
                return True
    return False


def _is_reordered(desired: Any, live: Any, ours: Fields) -> bool:
    wanted, found = ({member_for(ours, item): None for item in _items(each)} for each in (desired, live))
    return [each for each in wanted if each and each in found] != [
        each for each in found if each and each in wanted
    ]


def merged(desired: Any, live: Any, ours: Fields | None, theirs: Fields | None) -> Any:
    """What applying `desired` leaves, before defaults, if we own `ours` and other managers own `theirs`."""
    known = {**(ours or {}), **(theirs or {})}
    if desired is None and theirs and isinstance(live, dict | list):
        return merged(type(live)(), live, ours, theirs)
    if isinstance(live, dict) and isinstance(desired, dict) and (known or (ours is None and theirs is None)):
        values = {
            name: _merged_part(f"f:{name}", desired.get(name, _ABSENT), live.get(name), ours, theirs)
            for name in {**live, **desired}
        }
        return {name: value for name, value in values.items() if value is not _ABSENT}
    if isinstance(live, list) and isinstance(desired, list) and known:
        items = [
            _merged_part(member or "", wanted, found, ours, theirs)
            for member, wanted, found in _paired(known, desired, live)
        ]
        return [item for item in items if item is not _ABSENT]
    return desired


def hollows(desired: Any, live: Any, ours: Fields | None, theirs: Fields | None) -> bool:
    """Whether applying `desired` takes the last entry from a map or a list that stays."""
    if not ours or not live or not isinstance(live, dict | list):
        return False
    if not isinstance(desired, type(live)):
        if theirs is None or desired is not _ABSENT:
            return False
        desired = type(live)()
    if not desired and not merged(desired, live, ours, theirs):
        return True
    parts: Iterable[tuple[str | None, Any, Any]] = (
        ((f"f:{name}", desired.get(name, _ABSENT), value) for name, value in live.items())
        if isinstance(live, dict)
        else _paired(ours, desired, live)
    )
    return any(
        hollows(wanted, found, _below(ours, member), _below(theirs, member))
        for member, wanted, found in parts
        if member
    )


def _paired(known: Fields, desired: list[Any], live: list[Any]) -> Iterator[tuple[str | None, Any, Any]]:
    """Pairs desired and live items, in the desired order. Other live items keep their places."""
    wanted = [(member_for(known, item), item) for item in desired]
    members = {member for member, _ in wanted if member}
    found: dict[str | None, Any] = {}
    behind: dict[str | None, list[tuple[str | None, Any, Any]]] = {}
    neighbour = None
    for item in live:
        if (member := member_for(known, item)) in members:
            found[neighbour := member] = item
        elif member or item not in desired:
            behind.setdefault(neighbour, []).append((member, _ABSENT, item))
    yield from behind.pop(None, ())
    for member, item in wanted:
        yield member, item, found.get(member)
        yield from behind.pop(member, ())


def _merged_part(member: str, desired: Any, live: Any, ours: Fields | None, theirs: Fields | None) -> Any:
    ours, theirs = _below(ours, member), _below(theirs, member)
    if desired is not _ABSENT:
        return merged(desired, live, ours, theirs)
    if ours is None:
        return live
    # The server removes a field that only we owned, and our list item even if another manager has part of it.
    if theirs is None or (member.startswith("k:") and theirs and "." not in theirs):
        return _ABSENT
    if not ours or not isinstance(live, dict | list):
        return live
    return merged(type(live)(), live, ours, theirs) or _ABSENT


def _below(fields: Fields | None, member: str) -> Fields | None:
    return fields.get(member) if fields else None


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def member_for(fields: Fields, item: Any) -> str | None:
    """The member of a list's field set that stands for the item. The item may omit a defaulted key."""
    sample = next((member for member in fields if member != "."), "")
    if sample.startswith("k:") and isinstance(item, dict):  # a look-up, so that long lists stay cheap
        key = {name: item.get(name, _DEFAULT_KEYS.get(name)) for name in decoded(sample)}
        if (member := f"k:{msgspec.json.encode(key).decode()}") in fields:
            return member
    return next((member for member in fields if _stands_for(member, item)), None)


def _stands_for(member: str, item: Any) -> bool:
    key = decoded(member)
    if member.startswith("k:") and isinstance(item, dict):
        return all(item.get(name, _DEFAULT_KEYS.get(name, value)) == value for name, value in key.items())
    return bool(key == item)


@lru_cache(maxsize=1024)
def decoded(member: str) -> Any:
    return msgspec.json.decode(member[2:]) if member.startswith(("k:", "v:")) else _ABSENT
