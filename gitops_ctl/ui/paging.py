"""Searching and paging the lists of a page, by the parameters in its URL."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from gitops_ctl.model.identity import Object

Params = Mapping[str, str]
Item = TypeVar("Item")


def is_searching(params: Params) -> bool:
    return bool(params.get("q", "").strip())


def matcher(params: Params) -> Callable[[str], bool]:
    """Whether a text holds each word of the search, in any case."""
    words = params.get("q", "").lower().split()
    return lambda text: all(map(text.lower().__contains__, words))


def paged(
    items: Sequence[Item], number: str | None, size: int, view: Callable[[Item], Any] = lambda item: item
) -> Object:
    """A page that does not exist, or no longer does, becomes the nearest one that does."""
    pages = max(-(-len(items) // size), 1)
    page = min(max(int(number[:9]), 1), pages) if number and number.isdecimal() else 1
    start = (page - 1) * size
    shown = list(map(view, items[start : start + size]))
    return {"items": shown, "start": start, "total": len(items), "page": page, "pages": pages}
