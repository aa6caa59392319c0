"""A part's outcome, from its issues and the health of its objects. Pure."""

from collections.abc import Mapping

from gitops_ctl.api.app_status import Issue, Outcome
from gitops_ctl.api.kinds import BINDING, PROFILE
from gitops_ctl.apply.health import Health
from gitops_ctl.model.identity import Key
from gitops_ctl.sync.records.parts import Issues


def outcome_of(
    issues: Issues, unready: Mapping[Key, Health] | None, before: tuple[str, str]
) -> tuple[Outcome, str]:
    """The outcome and its cause. `unready` is None in a process that does not follow health.

    `before` is the same commit's last outcome and cause. Healthy stays Healthy while a pod restarts, so
    that a record is not written each time.
    """
    if issues.errors:
        return Outcome.FAILED, as_text(issues.errors[0])
    if unready and (key := first_stalled(unready)):
        return Outcome.STALLED, f"{key}: {unready[key].message}"
    for outcome, listed in (
        (Outcome.HELD, issues.held),
        (Outcome.SUSPENDED, issues.suspended_changes),
        (Outcome.WAITING, issues.waiting),
    ):
        if listed:
            return outcome, as_text(listed[0])
    if unready is None and before[0] == Outcome.STALLED:
        return Outcome.STALLED, before[1]
    return Outcome.HEALTHY if unready == {} or before[0] == Outcome.HEALTHY else Outcome.APPLIED, ""


def first_stalled(unready: Mapping[Key, Health]) -> Key | None:
    """A Profile or a binding only repeats what its Website says."""
    stalled = (key for key, state in unready.items() if state.stalled)
    return min(stalled, key=lambda key: (key.group_kind in (PROFILE, BINDING), key), default=None)


def as_text(issue: Issue) -> str:
    return ": ".join(filter(None, (issue.object, issue.position, issue.message)))
