"""Telling a spec that has failed from one that is not ready yet, by its Ready condition. Pure."""

from gitops_ctl.apply.health import condition, is_observed
from gitops_ctl.controllers.releases.resolver import AWAITING_STEP
from gitops_ctl.controllers.website import CLEANUP_PENDING
from gitops_ctl.model.identity import Object
from gitops_ctl.model.order import DEPENDENCY_NOT_READY

# Stalled is no failure of the spec: the spec was applied, and one of its children does not get healthy.
_NO_FAILURES = frozenset(
    [
        *("Progressing", "Soaking", "Stalled", "Incomplete", "HandingOver", "Suspended"),
        *("InUse", "Terminating", "NamespaceTerminating"),
        *(AWAITING_STEP, CLEANUP_PENDING, DEPENDENCY_NOT_READY),
    ]
)


def has_failed(spec: Object) -> bool:
    ready = condition(spec, "Ready")
    return ready.get("status") == "False" and is_observed(spec) and ready.get("reason") not in _NO_FAILURES
