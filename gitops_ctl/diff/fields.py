"""Which fields differ between two versions of an object, by Kubernetes' idea of equal."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from gitops_ctl.model import quantity
from gitops_ctl.model.identity import Object
from gitops_ctl.model.nested import dig


class Item(NamedTuple):
    """A step into a list, by the item's name."""

    name: str


Path = tuple[str | int | Item, ...]

ORDER = Item("(order)")  # stands for the order of a list's names, which matters to env and to init containers
_PLAIN_KEY = re.compile(r"[\w-]+")
_QUANTITY_MAPS = frozenset(("requests", "limits", "hard", "quota", "capacity", "overhead"))
_LIMIT_RANGE_MAPS = frozenset(("min", "max", "default", "defaultRequest", "maxLimitRequestRatio"))


class Field(NamedTuple):
    """One difference. None is an absent value, as it is to the API server."""

    path: Path
    before: Any
    after: Any

    @property
    def name(self) -> str:
        return "".join(map(_step, self.path)).removeprefix(".")

    def under(self, *prefix: str) -> bool:
        return self.path[: len(prefix)] == prefix


def _step(step: str | int | Item) -> str:
    if isinstance(step, Item):
        return f"[{step.name}]"
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if _PLAIN_KEY.fullmatch(step) else f'["{step}"]'


def differences(before: Any, after: Any, path: Path = ()) -> Iterator[Field]:
    if before is after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from differences(before.get(key), after.get(key), (*path, key))
    elif isinstance(before, list) and isinstance(after, list):
        yield from _list_differences(before, after, path)
    elif not _same(before, after, path):
        yield Field(path, before, after)


def _list_differences(before: list[Any], after: list[Any], path: Path) -> Iterator[Field]:
    old, new = _by_name(before), _by_name(after)
    if old is not None and new is not None:
        for name in old | new:
            yield from differences(old.get(name), new.get(name), (*path, Item(name)))
        old_order, new_order = [name for name in old if name in new], [name for name in new if name in old]
        if old_order != new_order:
            yield Field((*path, ORDER), old_order, new_order)
    elif len(before) == len(after):
        for index, (was, now) in enumerate(zip(before, after, strict=True)):
            yield from differences(was, now, (*path, index))
    else:
        yield Field(path, before, after)


def _by_name(items: list[Any]) -> dict[str, Object] | None:
    named = {name: item for item in items if isinstance(name := dig(item, "name"), str)}
    return named if len(named) == len(items) else None


def _same(before: Any, after: Any, path: Path) -> bool:
    if before == after:
        return isinstance(before, bool) == isinstance(after, bool)  # in Python, True == 1
    if before is None or after is None:
        return [] in (before, after)  # an empty mapping does count: `emptyDir: {}`, `podSelector: {}`
    if not _holds_quantity(path):
        return False
    try:
        return quantity.parse(before) == quantity.parse(after)
    except ValueError:
        return False


def _holds_quantity(path: Path) -> bool:
    """Only here is 0.5 the same as 500m. In a ConfigMap or an env value they are different text."""
    if len(path) < 2 or path[0] != "spec":
        return False
    return (
        path[-2] in _QUANTITY_MAPS
        or path[1:] in (("cpu",), ("memory",))
        or path[-2:] == ("emptyDir", "sizeLimit")
        or (path[1] == "limits" and path[-2] in _LIMIT_RANGE_MAPS)
    )
