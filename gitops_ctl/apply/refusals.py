"""Reads why the server refused an update, and works out another write that may get through. Pure."""

import re
from dataclasses import replace
from typing import Any

from gitops_ctl.apply import field_paths, fields, ownership
from gitops_ctl.apply.plan import Step
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.identity import Object
from gitops_ctl.model.metadata import resource_version, with_metadata
from gitops_ctl.model.nested import dig
from gitops_ctl.runtime.errors import misfits_schema

# The server has no code for "immutable": each kind words it in its own way.
_IMMUTABLE = re.compile(
    r"immutable|cannot change roleRef|may not change|may not be changed|updates to .* are forbidden", re.I
)
_QUOTED_VALUE = re.compile(r'^\w+ value: "(?:[^"\\]|\\.)*"')


def is_immutable(error: ApiError) -> bool:
    messages = (_QUOTED_VALUE.sub("", cause.get("message", "")) for cause in error.causes)
    return error.code == 422 and any(map(_IMMUTABLE.search, messages))


def with_way_cleared(step: Step, live: Object, error: ApiError) -> Step | None:
    """The step, also removing what is not ours but cannot stand beside our fields. None if nothing is.

    That is a default, such as `rollingUpdate` once the strategy is `Recreate`; what another manager wrote
    beneath a field that leaves Git; or what a rival put in the place of a field of ours, such as another kind
    of probe or a port of the same name.
    """
    assert step.live is not None
    # After a dry run, the fields that the step moves are still where they were.
    is_unmoved = step.managed_fields and resource_version(live) == resource_version(step.live)
    moved = with_metadata(live, managedFields=step.managed_fields) if is_unmoved else live
    paths = [
        cause.get("field", "").split(".")
        for cause in error.causes
        if cause.get("reason") == "FieldValueForbidden"
    ]
    theirs = ownership.held_by_others(moved, step.manager)
    defaults = fields.union(
        fields.at(*path)
        for path in paths
        if _has(live, path) and not _has(step.body, path) and not _has(theirs, [f"f:{name}" for name in path])
    )
    collides = step.drift or any(cause.get("reason") == "FieldValueDuplicate" for cause in error.causes)
    rivals = ownership.rivals(moved, step.manager) if collides else []
    count = {} if _has(step.body, ["spec", "replicas"]) else ownership.REPLICAS
    dropped = field_paths.absent_from(ownership.applied_by(moved, step.manager) or {}, step.body)
    leaving = field_paths.as_fields(path for path, _ in dropped if path[0] != "f:metadata")

    def divide(entry: Object) -> tuple[fields.Fields, fields.Fields]:
        if entry in rivals:
            return ownership.all_but(entry, count)
        left, taken = fields.split(ownership.fields_of(entry), leaving)
        return taken, left

    taken = ownership.redistributed(moved, step.manager, divide, count, defaults)
    return replace(step, live=live, managed_fields=taken) if taken else None


def with_entries_migrated(step: Step, live: Object, error: ApiError) -> Step | None:
    """The step, first moving all managedFields to its own API version. None if that cannot be the trouble.

    The server converts the object to each entry's version, and answers 500 if a CRD no longer has that
    version, or if a field is missing from its schema.
    """
    assert step.live is not None
    is_unmoved = step.managed_fields and resource_version(live) == resource_version(step.live)
    entries = (is_unmoved and step.managed_fields) or ownership.entries(live)
    migrated = ownership.in_version(entries, step.body["apiVersion"])
    is_version_error = not misfits_schema(error) and "webhook" not in error.verbatim
    return (
        replace(step, live=live, managed_fields=migrated)
        if is_version_error and migrated != entries
        else None
    )


def _has(value: Any, path: list[str]) -> bool:
    return dig(value, *path) is not None
