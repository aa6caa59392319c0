"""Finding the cycles of a directed graph in one pass."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def cycles(starts: Iterable[Node], edges: Callable[[Node], Iterable[Node]]) -> Iterator[list[Node]]:
    """At least one cycle of each knot. `graphlib` stops at the first, and all errors are wanted at once."""
    finished: set[Node] = set()
    path: list[Node] = []
    depth: dict[Node, int] = {}
    reported: set[Node] = set()
    stack = [iter(starts)]
    while stack:
        for node in stack[-1]:
            if node in depth and node not in reported:
                reported.update(cycle := path[depth[node] :])
                yield cycle
            elif node not in depth and node not in finished:
                depth[node] = len(path)
                path.append(node)
                stack.append(iter(edges(node)))
                break
        else:
            stack.pop()
            if path:
                finished.add(done := path.pop())
                del depth[done]
