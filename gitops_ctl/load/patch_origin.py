"""Traces a field of a patched object back to the operation that wrote it, or to the unpatched object."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from gitops_ctl.model.diagnostics import FieldPath
from gitops_ctl.model.identity import Object


class Traced(NamedTuple):
    operation: int | None  # the index of the last operation that wrote the field
    path: FieldPath  # in that operation, or else in the unpatched object


def value_at(value: Any, path: FieldPath) -> Any:
    """None if there is nothing at the path."""
    for step in path:
        try:
            value = None if isinstance(value, str) else value[step]
        except (LookupError, TypeError):
            return None
    return value


def traced(path: FieldPath, result: Object, operations: Sequence[Object]) -> Traced:
    """Undoes the operations from the last, and follows the path as list items shift."""
    steps = list(path)
    growth: Counter[int] = Counter()  # by depth in the path: how many items later operations added there
    for index, operation in reversed(list(enumerate(operations))):
        verb = operation["op"]
        written = [each.replace("~1", "/").replace("~0", "~") for each in operation["path"].split("/")[1:]]
        depth = len(written) - 1
        if verb == "test" or written[:-1] != [str(step) for step in steps[: max(depth, 0)]]:
            continue
        if written and depth == len(steps):  # it adds a field to the faulty object, or removes one
            if verb != "replace":
                return Traced(index, ())
            continue
        if written and isinstance(item := steps[depth], int):
            last = len(value_at(result, path[:depth]) or ()) - 1 - growth[depth]
            position = last if written[-1] == "-" else int(written[-1])
            if verb == "remove" or position != item:
                shift = {"remove": -1, "replace": 0}.get(verb, 1)
                growth[depth] += shift
                steps[depth] = item - shift * (position <= item)
                continue
        elif written and written[-1] != steps[depth]:
            continue
        return Traced(index, ("value", *steps[depth + 1 :]) if "value" in operation else ())
    return Traced(None, tuple(steps))
