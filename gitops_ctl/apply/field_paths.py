"""Paths into a field set, and the values that they lead to in an object. Pure."""

from collections.abc import Iterable, Iterator
from typing import Any

from gitops_ctl.apply import fields
from gitops_ctl.apply.fields import Fields

Path = tuple[str, ...]
"""The members of a field set from its root down, such as `("f:spec", "f:ports", 'k:{"port":80}')`."""


def is_item(member: str) -> bool:
    return not member.startswith("f:")


def as_fields(paths: Iterable[Path]) -> Fields:
    """A field set with a leaf at each path."""
    root: Fields = {}
    for path in paths:
        node = root
        for member in path:
            node = node.setdefault(member, {})
    return root


def node_at(node: Fields | None, path: Path) -> Fields | None:
    for member in path:
        node = node.get(member) if node else None
    return node


def is_inside(path: Path, roots: Fields) -> bool:
    """Whether the path leads to a leaf of `roots`, or below one."""
    return any(node_at(roots, path[:length]) == {} for length in range(1, len(path) + 1))


def value_at(value: Any, path: Path) -> Any:
    for member in path:
        value = _values({member: {}}, value).get(member)
    return value


def with_value(value: Any, path: Path, new: Any) -> Any:
    """A copy with `new` at the path, or with nothing there if `new` is None. Its parent must exist."""
    if not path:
        return new
    old = value_at(value, path[:1])
    changed = with_value(old, path[1:], new)
    if is_item(path[0]):
        return [changed if item is old else item for item in value if item is not old or changed is not None]
    name = path[0][2:]
    return {**value, name: changed} if changed is not None else {k: v for k, v in value.items() if k != name}


def leaves(node: Fields, value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each leaf with its value, which may be None. List items that `value` lacks are left out."""
    values = _values(node, value)
    for member, below in node.items():
        if member == "." or (is_item(member) and member not in values):
            continue
        if below:
            yield from leaves(below, values.get(member), (*path, member))
        else:
            yield (*path, member), values.get(member)


def absent_from(node: Fields, value: Any, path: Path = ()) -> Iterator[tuple[Path, Fields]]:
    """The topmost nodes for which `value` has nothing."""
    values = _values(node, value)
    for member, below in node.items():
        if member != "." and values.get(member) is None:
            yield (*path, member), below
        elif below:
            yield from absent_from(below, values[member], (*path, member))


def parts(path: Path, node: Fields) -> Iterator[Path]:
    """The single fields and the whole list items that make up a node."""
    members = [] if path and is_item(path[-1]) else [member for member in node if member != "."]
    if not members:
        yield path
    for member in members:
        yield from parts((*path, member), node[member])


def item_names(member: str) -> list[str]:
    """The values of a list item's keys, or the item itself if the list is a set."""
    key = fields.decoded(member)
    return [str(each) for each in (key.values() if isinstance(key, dict) else [key])]


def as_text(path: Path) -> str:
    text = "".join(f"[{'/'.join(item_names(m))}]" if is_item(m) else f".{m[2:]}" for m in path)
    return text.removeprefix(".")


def _values(node: Fields, value: Any) -> dict[str | None, Any]:
    if isinstance(value, dict):
        return {member: value.get(member[2:]) for member in node if not is_item(member)}
    return {fields.member_for(node, item): item for item in value} if isinstance(value, list) else {}
