"""Catching a value that leaves Git but that the server would keep, as it does for aliases and addresses.

Dry runs show it before anything is written: the value survives the apply, and a new object would not have it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gitops_ctl.apply import field_paths, ownership
from gitops_ctl.apply.field_paths import Path, value_at
from gitops_ctl.apply.plan import Step
from gitops_ctl.apply.writer import Writer, is_stale
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.identity import Object

_HEADLESS = "None"
_ALIASES = ("f:serviceAccountName", "f:serviceAccount")
# A dry run makes up values for these, and only a new object gets real ones.
_ALLOCATED = ("f:clusterIP", "f:clusterIPs", "f:nodePort", "f:healthCheckNodePort")


class ValueKept(ApiError):
    """No update can remove the value, so it is treated as the change of an immutable field."""

    def __init__(self, path: Path, value: Any) -> None:
        field = field_paths.as_text(path)
        super().__init__(
            422,
            f"{field} is not in Git, but the server would keep its value {value}: give it a value in Git, "
            "or leave it to the cluster with `ignore` in gitops.yaml",
            {"details": {"causes": [{"field": field, "message": "field is immutable"}]}},
        )


async def put_right(writer: Writer, step: Step) -> Step:
    """The step, with corrections if the server would keep a value. Raises ValueKept if they do not help."""
    dropped = dict(_dropped(step))
    if not dropped:
        return step
    outcome = await writer.preview(step)
    kept = [path for path, value in dropped.items() if value_at(outcome, path) == value]
    if not kept:
        return step
    fresh = await writer.preview_as_new(step)
    kept = [path for path in kept if _is_wrongly_kept(step, path, dropped[path], fresh)]
    if not kept:
        return step
    for path in kept:
        if path[-1] in _ALLOCATED:
            raise ValueKept(path, dropped[path])
    paths = [each for path in kept for each in _with_aliases(step, path)]
    step = replace(step, corrections=tuple((path, value_at(fresh, path)) for path in paths))
    try:
        outcome = await writer.preview(step)
    except ApiError as error:
        if error.code != 422 or is_stale(error):
            raise
    for path in kept:
        if value_at(outcome, path) == dropped[path]:
            raise ValueKept(path, dropped[path])
    return step


def _dropped(step: Step) -> Iterator[tuple[Path, Any]]:
    """The live values that the apply is meant to remove. Only the specs of Kubernetes' own kinds keep any."""
    if step.live is None or "." in step.key.group:
        return
    live, ours, theirs = step.before_apply()
    for path, wanted in field_paths.leaves({"f:spec": (ours or {}).get("f:spec", {})}, step.body):
        if wanted in (None, "") and path[1:] and field_paths.node_at(theirs, path) is None:
            found = value_at(live, path)
            if found not in (None, "", {}, []) and not field_paths.is_inside(path, step.ignored):
                yield path, found


def _is_wrongly_kept(step: Step, path: Path, value: Any, fresh: Object | None) -> bool:
    assert step.live is not None
    if fresh is None and path[-1] not in _ALIASES + _ALLOCATED:  # a quota may have refused a new one
        return False
    if value == value_at(fresh, path):  # a default
        return False
    # Where Git never had a value, as in an adoption, any address or port that the server picks is right.
    was_in_git = field_paths.node_at(ownership.applied_by(step.live, step.manager), path) is not None
    is_picked = path[-1] in _ALLOCATED or value_at(fresh, path) is not None
    return not is_picked or value == _HEADLESS or (was_in_git and value_at(step.body, path) is None)


def _with_aliases(step: Step, path: Path) -> Iterator[Path]:
    """The path, and its siblings with the same value that neither Git nor another manager sets."""
    live, _, theirs = step.before_apply()
    value = value_at(live, path)
    yield path
    for name, other in value_at(live, path[:-1]).items():
        sibling = (*path[:-1], f"f:{name}")
        is_unset = not value_at(step.body, sibling) and field_paths.node_at(theirs, sibling) is None
        if sibling != path and other == value and is_unset:
            yield sibling
