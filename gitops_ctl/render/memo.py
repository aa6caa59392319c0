"""Remembering results from one commit to the next, and no longer."""

from collections.abc import Callable, Hashable
from operator import is_
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    def __init__(self) -> None:
        self._last: dict[Hashable, tuple[tuple[Any, ...], Any]] = {}
        self._now: dict[Hashable, tuple[tuple[Any, ...], Any]] = {}

    def call(
        self,
        slot: Hashable,
        function: Callable[..., T],
        *inputs: Any,
        is_valid: Callable[[T], bool] | None = None,
    ) -> T:
        """`function(*inputs)`, or the slot's last result if that had the very same objects as inputs.

        `is_valid` rejects a last result that depends on something else, which has changed.
        """
        entry = self._now.get(slot) or self._last.get(slot)
        if (
            entry is None
            or len(entry[0]) != len(inputs)
            or not all(map(is_, entry[0], inputs))
            or (is_valid and not is_valid(entry[1]))
        ):
            entry = (inputs, function(*inputs))
        self._now[slot] = entry
        result: T = entry[1]
        return result

    def forget_unused(self) -> None:
        """Drops the slots that were not asked for since the last call of this method."""
        self._last, self._now = self._now, {}
