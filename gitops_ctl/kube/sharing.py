"""Keeping the equal parts of the cluster's objects once, which takes a cache to a quarter of its size."""

from typing import Any

import msgspec

from gitops_ctl.model.identity import Object

_FEW_OBJECTS = 5000  # a short run with no more than these gains more from the time than from the memory
_LONGEST_STRING = 256
_LARGEST_PART = 32 * 1024  # bytes of JSON. A larger part, such as a CRD's schema, seldom has an equal.
_MOST_REMEMBERED = 1024 * 1024  # bytes of JSON

_encode = msgspec.json.Encoder().encode


class SharedParts:
    """The strings, maps and lists of recent objects. Maps and lists are found by their JSON."""

    def __init__(self) -> None:
        self._known: dict[str | bytes, Any] = {}
        self._size = 0
        self._to_skip = _FEW_OBJECTS

    def skip_none(self) -> None:
        """For a process that keeps its objects for long."""
        self._to_skip = 0

    def shared(self, obj: Object) -> Object:
        """Changes a freshly decoded object in place, and returns it."""
        if self._to_skip:
            self._to_skip -= 1
            return obj
        if self._size > _MOST_REMEMBERED:
            self._known, self._size = {}, 0
        self._share(obj)
        return obj

    def _share(self, value: Any) -> None:
        known = self._known
        for name, part in value.items() if type(value) is dict else enumerate(value):
            if (kind := type(part)) is str:
                if len(part) <= _LONGEST_STRING:
                    value[name] = known.setdefault(part, part)
            elif kind is dict or kind is list:
                if (equal := known.get(text := _encode(part))) is not None:
                    value[name] = equal
                elif len(text) <= _LARGEST_PART:
                    self._share(part)
                    known[text] = part
                    self._size += len(text)
