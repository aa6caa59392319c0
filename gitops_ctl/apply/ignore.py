"""The `ignore` rules of gitops.yaml: which fields of an object the sync leaves to others. Pure."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from gitops_ctl.api.kinds import KINDS, WEBSITE
from gitops_ctl.apply import field_paths, fields, ownership
from gitops_ctl.apply.field_paths import Path
from gitops_ctl.apply.fields import Fields
from gitops_ctl.config.settings import IgnoreRule
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.render.expansion import child_keys

Rules = tuple[IgnoreRule, ...]
_Pointer = Sequence[str]
_Recorded = list[tuple[dict[str, str], tuple[str, ...], tuple[str, ...]]]


def by_document(
    rules: Rules, documents: Collection[Key], produced: Mapping[Key, Sequence[Key]]
) -> dict[Key, Rules]:
    """For each document that has any, the rules that match it or an object that it produces."""
    found: dict[Key, Rules] = {}
    for rule in rules:
        sources = {source for key in filter(rule.matches, produced) for source in produced[key]}
        for key in sources.union(filter(rule.matches, documents)):
            found[key] = (*found.get(key, ()), rule._replace(at=()))
    return found


def as_annotation(key: Key, rules: Rules) -> str | None:
    """The rules as stored on an object: so that a change of them is applied, and for a spec's controller."""
    if not rules:
        return None
    if key.group_kind == WEBSITE:  # bindings that share a site must agree on the text
        rules = tuple(rule for rule in rules if any(map(rule.matches, [key, *child_keys(key)])))
    elif key.group_kind not in KINDS:
        rules = tuple(rule for rule in rules if rule.matches(key))
    recorded = [(dict(rule.target), rule.paths, rule.managers) for rule in rules]
    return msgspec.json.encode(recorded, order="sorted").decode() if recorded else None


def recorded_on(spec: Object) -> Rules:
    if not (text := well_known.annotation(spec, well_known.IGNORE)):
        return ()
    try:
        return tuple(IgnoreRule(*each) for each in msgspec.json.decode(text, type=_Recorded))
    except msgspec.DecodeError:  # a hand edit, which the sync is about to undo
        return ()


def ignored(rules: Rules, entry: Object, live: Object) -> Fields:
    """The parts of a manager's fields that the rules leave to it. Each leaf stands for all below it."""
    owned = ownership.fields_of(entry)
    pointers = _pointers(rule for rule in rules if _names(rule, entry))
    return field_paths.as_fields(
        path for pointer in pointers for path, rest in _followed(pointer, owned, live) if not rest
    )


def with_live_parts(rules: Rules, body: Object, live: Object, manager: str) -> Object:
    """The body with the live values of ignored fields that lie inside an atomic map or list."""
    for entry in ownership.entries(live):
        is_ours = ownership.is_applied_by(entry, manager)
        for pointer in _pointers(rule for rule in rules if is_ours or _names(rule, entry)):
            for path, rest in _followed(pointer, ownership.fields_of(entry), live):
                if rest and (wanted := field_paths.value_at(body, path)):
                    kept = _overlaid(wanted, field_paths.value_at(live, path), rest, removals=False)
                    body = field_paths.with_value(body, path, kept)
    return body


def without_removed(rules: Rules, body: Object, live: Object) -> Object:
    """The body as it is checked for drift. A removal names no manager, so only rules without one allow it."""
    for pointer in _pointers(rule for rule in rules if not rule.managers):
        body = _overlaid(body, live, pointer, removals=True)
    return body


def _names(rule: IgnoreRule, entry: Object) -> bool:
    manager = entry.get("manager", "")
    return not ownership.is_own(entry) and any(fnmatchcase(manager, each) for each in rule.managers or ["*"])


def _pointers(rules: Iterable[IgnoreRule]) -> list[_Pointer]:
    return [
        [part.replace("~1", "/").replace("~0", "~") for part in path.split("/")[1:]]
        for rule in rules
        for path in rule.paths or ["/*"]
    ]


def _followed(pointer: _Pointer, node: Fields, live: Any, path: Path = ()) -> Iterator[tuple[Path, _Pointer]]:
    """Where a pointer leads in a field set, with the rest of the pointer if a leaf comes first."""
    if not pointer or (path and not node):
        yield path, pointer
    elif isinstance(live, dict):
        for member, below in node.items():
            if member != "." and pointer[0] in ("*", member[2:]):
                yield from _followed(pointer[1:], below, live.get(member[2:]), (*path, member))
    elif isinstance(live, list):
        for index, item in enumerate(live):
            if _selects(pointer[0], index, item) and (found := fields.member_for(node, item)):
                yield from _followed(pointer[1:], node[found], item, (*path, found))


def _selects(part: str, index: int, item: Any) -> bool:
    return part in ("*", str(index), _name(item))


def _name(item: Any) -> Any:
    return item.get("name") if isinstance(item, dict) else None


def _overlaid(wanted: Any, live: Any, pointer: _Pointer, *, removals: bool) -> Any:
    """`wanted` with what `live` has at the pointer. With `removals`, None where it has nothing."""
    if not pointer:
        return wanted if live is None and not removals else live
    if isinstance(wanted, dict):
        found = live if isinstance(live, dict) else {}
        names = {**wanted, **found} if len(pointer) == 1 else wanted
        return wanted | {
            name: _overlaid(wanted.get(name), found.get(name), pointer[1:], removals=removals)
            for name in names
            if pointer[0] in ("*", name)
        }
    if isinstance(wanted, list):
        items = live if isinstance(live, list) else []
        by_place = {_name(item) or index: item for index, item in enumerate(items)}
        overlaid = (
            _overlaid(item, by_place.get(_name(item) or index), pointer[1:], removals=removals)
            if _selects(pointer[0], index, item)
            else item
            for index, item in enumerate(wanted)
        )
        return [item for item in overlaid if item is not None]
    return wanted
