"""Applying users' JSON Patches (RFC 6902), with errors that point at the operation and quote no value."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from gitops_ctl.api.hints import did_you_mean
from gitops_ctl.model.diagnostics import FieldPath, Problem, SpecError
from gitops_ctl.model.identity import Object

MAX_COPIED_BYTES = 1024 * 1024  # of JSON, over one patch
MAX_DEPTH = 100

Validate = Callable[[Object], Problem | None]
"""Says what is wrong with a patched object, if anything. The problem's path is not used."""


def patched(
    obj: Object,
    operations: Sequence[Object | msgspec.Struct],
    path: FieldPath,
    validate: Validate | None = None,
) -> Object:
    """A patched copy of the object. `path` leads to the list of operations in its document."""
    result = obj
    for state in _states(obj, operations, path):
        result = state
    if validate and (problem := validate(result)):
        # A patch may pass through a faulty state, so blame the operation after the last sound one.
        sound = [index for index, state in enumerate(_states(obj, operations, path)) if not validate(state)]
        at = (*path, sound[-1] + 1 if sound else 0) if operations else path
        raise SpecError(problem._replace(path=at))
    return result


def _states(obj: Object, operations: Sequence[Object | msgspec.Struct], path: FieldPath) -> Iterator[Object]:
    """One working copy, after each operation."""
    import jsonpatch  # most repos have no patch, and need not wait for this
    import jsonpointer

    state, copied = msgspec.to_builtins(obj), 0
    # The operations are copied too, as jsonpatch puts their values into the object and then changes them.
    for index, operation in enumerate(msgspec.to_builtins(operations)):
        at = (*path, index)
        try:
            value = _operand(state, operation, at)
            copied += len(msgspec.json.encode(value)) if operation["op"] == "copy" else 0
            if copied > MAX_COPIED_BYTES:
                raise SpecError(Problem(at, "the patch copies more than 1 MiB", "remove the repeated `copy`"))
            if operation["op"] != "test" and operation["path"].count("/") + _depth(value) > MAX_DEPTH:
                raise SpecError(Problem(at, f"the patch nests values more than {MAX_DEPTH} deep"))
            state = jsonpatch.apply_patch(state, [operation], in_place=True)
        except jsonpatch.JsonPatchTestFailed:
            raise SpecError(Problem(at, f"the patch's test of {operation['path']} failed")) from None
        except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, LookupError, TypeError):
            # jsonpatch's own messages show the object, which may be a Secret.
            message = f"the patch does not apply: cannot {operation.get('op')} at `{operation.get('path')}`"
            raise SpecError(Problem(at, message)) from None
        if not isinstance(state, dict):
            raise SpecError(
                Problem(at, "the patch must leave a mapping", "an empty path means the whole object")
            )
        yield state


def _operand(state: Object, operation: Object, at: FieldPath) -> Any:
    """The value that the operation writes. Raises SpecError if one of its pointers leads nowhere."""
    op = operation["op"]
    moved = _follow(state, operation["from"], (*at, "from")) if op in ("move", "copy") else None
    if op != "move":  # its destination is read after the source is gone
        _follow(state, operation["path"], (*at, "path"), creating=op in ("add", "copy"))
    return operation.get("value") if moved is None else moved


def _follow(value: Any, pointer: str, at: FieldPath, creating: bool = False) -> Any:
    from jsonpointer import JsonPointer

    steps = JsonPointer(pointer).parts
    for depth, step in enumerate(steps, 1):
        last = depth == len(steps)
        if last and creating and isinstance(value, dict | list):
            return None
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and len(step) < 10 and int(step) < len(value):
            value = value[int(step)]
        else:
            missing = "/".join(pointer.split("/")[: depth + 1])
            hint = ""
            if isinstance(value, list):
                hint = f"items are numbered from 0, and that list has {len(value)}"
            elif isinstance(value, dict):
                hint = did_you_mean(step, map(str, value)) or (
                    "`add` creates it" if last else "`add` it first"
                )
            raise SpecError(Problem(at, f"the patch does not apply: there is no {missing}", hint))
    return value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [
        inner
        for each in level
        if isinstance(each, dict | list)
        for inner in (each.values() if isinstance(each, dict) else each)
    ]:
        depth += 1
    return depth
