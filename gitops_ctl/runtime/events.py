"""The one stream on which reconcilers say what happened. Logs, metrics, Events and summaries read it."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

Event = TypeVar("Event")


class EventStream:
    """An event is an immutable value, and its type says who hears it. Handlers must not block."""

    def __init__(self, parent: "EventStream | None" = None) -> None:
        """`parent` hears every event too, so its subscribers can outlive this stream's."""
        self._parent = parent
        self._handlers: dict[type, list[Callable[[Any], object]]] = defaultdict(list)

    def subscribe(self, kind: type[Event], handler: Callable[[Event], object]) -> None:
        self._handlers[kind].append(handler)

    def publish(self, event: object) -> None:
        for handler in self._handlers.get(type(event), ()):
            handler(event)
        if self._parent:
            self._parent.publish(event)
