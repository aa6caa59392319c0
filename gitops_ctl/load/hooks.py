"""Helm's and Argo CD's hooks as they are read: which ones never run here, and what the others are named."""

from typing import Any

from gitops_ctl.api.hints import did_you_mean
from gitops_ctl.model.diagnostics import Problem
from gitops_ctl.model.identity import Object, digest
from gitops_ctl.model.metadata import with_metadata
from gitops_ctl.model.nested import dig
from gitops_ctl.order.waves import ARGO_HOOK, ARGO_WAVE, HELM_HOOK, HELM_WEIGHT

# Each tool's annotation, and the events that happen here. Argo CD's is first, as it overrides Helm's.
_EVENTS = {
    ARGO_HOOK: {"presync", "sync", "postsync"},
    HELM_HOOK: {"pre-install", "post-install", "pre-upgrade", "post-upgrade", "crd-install"},
}
_OTHER_EVENTS = {
    ARGO_HOOK: {"skip", "syncfail", "predelete", "postdelete"},
    HELM_HOOK: {
        "pre-delete",
        "post-delete",
        "pre-rollback",
        "post-rollback",
        "test",
        "test-success",
        "test-failure",
    },
}
_ORDER = (*_EVENTS, ARGO_WAVE, HELM_WEIGHT)


def hook_annotation(written: Any) -> str | None:
    annotations = dig(written, "metadata", "annotations")
    if isinstance(annotations, dict):
        for name in _EVENTS:
            if annotations.get(name) and isinstance(annotations[name], str):
                return name
    return None


def unknown_event(hook: Object, annotation: str) -> Problem | None:
    """A mistyped event must not pass for one that never happens, or a migration would be skipped."""
    known = sorted(_EVENTS[annotation] | _OTHER_EVENTS[annotation])
    for event in map(str.strip, hook["metadata"]["annotations"][annotation].split(",")):
        if event and event.lower() not in known:
            hint = did_you_mean(event, known) or f"the events are {', '.join(known)}"
            return Problem(("metadata", "annotations", annotation), f"unknown hook event `{event}`", hint)
    return None


def why_left_out(hook: Object, annotation: str) -> Problem | None:
    """The note for a hook whose events are all tests, deletions, rollbacks or failures."""
    metadata = hook["metadata"]
    events = [each.strip() for each in metadata["annotations"][annotation].split(",")]
    if not _EVENTS[annotation].isdisjoint(map(str.lower, events)):
        return None
    name = metadata.get("name") or metadata.get("generateName")
    message = f"{hook.get('kind')}/{name} is left out, as a `{', '.join(events)}` hook"
    return Problem(
        ("metadata", "annotations", annotation), message, "only install, upgrade and sync hooks run"
    )


def is_left_out(written: Any) -> bool:
    annotation = hook_annotation(written)
    return annotation is not None and why_left_out(written, annotation) is not None


def with_fixed_name(hook: Object) -> Object:
    """A hook with `generateName` gets a name that follows from it, so that its object can be found again."""
    metadata = hook["metadata"]
    if metadata.get("name") or not isinstance(prefix := metadata.get("generateName"), str):
        return hook
    suffix = digest([metadata["annotations"].get(name) for name in _ORDER])[:5]
    return with_metadata(hook, name=prefix[:58] + suffix)
