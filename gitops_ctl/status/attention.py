"""What needs a person, the most urgent first, and one word for the state of each thing. Pure."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

import msgspec

from gitops_ctl.status.model import AppStatus, ClusterStatus, Node, SyncStatus
from gitops_ctl.status.reasons import Reason


class State(StrEnum):
    """The most urgent first."""

    FAILED = "failed"
    HELD = "held"
    STALLED = "stalled"
    MISSING = "missing"
    SUSPENDED = "suspended"
    PROGRESSING = "progressing"
    WAITING = "waiting"
    READY = "ready"


URGENCY = {state: rank for rank, state in enumerate(State)}
_SYNC_STATES: dict[str, State] = {
    Reason.SYNCED: State.READY,
    Reason.HELD: State.HELD,
    Reason.SUSPENDED: State.SUSPENDED,
    Reason.INCOMPLETE: State.MISSING,
    **dict.fromkeys((Reason.PROGRESSING, Reason.RESUMED, Reason.NOT_SYNCED), State.PROGRESSING),
}


class Alert(msgspec.Struct):
    """One thing that needs a person."""

    state: State
    message: str
    sync: str  # empty for a spec that was made by hand
    app: str = ""  # empty if it concerns the whole sync
    object: str = ""
    position: str = ""
    approval: str = ""
    namespace: str = ""  # in place of `object`, when all of a team's objects there are suspended


def node_state(node: Node) -> State:
    if node.ready:
        return State.READY
    return State.MISSING if node.missing else State.STALLED if node.stalled else State.PROGRESSING


def most_urgent(states: Iterable[State]) -> State:
    return min(states, key=URGENCY.__getitem__)


def sync_state(sync: SyncStatus) -> State:
    return _SYNC_STATES.get(sync.reason, State.FAILED)


def app_state(app: AppStatus) -> State:
    states = [_SYNC_STATES.get(app.state, State.FAILED)]
    if not app.healthy:
        is_incomplete = app.missing and app.state == Reason.SYNCED
        states.append(State.STALLED if app.stalled else State.MISSING if is_incomplete else State.PROGRESSING)
    return most_urgent(states)


def problems(status: ClusterStatus) -> list[Alert]:
    found = [problem for sync in status.syncs for problem in _of_sync(sync)]
    # A Website that several bindings share is below each of them.
    of_objects = {
        (each.state, each.object or each.namespace, each.message): each
        for root in status.objects
        for each in _of_root(root)
    }
    # The sync's error says all that the spec's own status does.
    failed = {problem.object for problem in found if problem.state == State.FAILED}
    found += (
        each for each in of_objects.values() if each.state != State.STALLED or each.object not in failed
    )
    return sorted(found, key=lambda problem: URGENCY[problem.state])


def _of_sync(sync: SyncStatus) -> Iterator[Alert]:
    state = sync_state(sync)
    if state not in (State.READY, State.PROGRESSING) and not sync.message_is_listed:
        yield Alert(state, sync.message, sync.name)
    for error in sync.failures:
        yield Alert(State.FAILED, error.message, sync.name, error.app, error.object, error.position)
    for hold in sync.held:
        message = f"not deleted: {hold.reason}" if hold.code or hold.approval else hold.reason
        yield Alert(State.HELD, message, sync.name, hold.app, hold.object, approval=hold.approval)
    for each in sync.suspensions:
        yield Alert(State.SUSPENDED, each.message, sync.name, each.app, each.object)


def _of_root(root: Node) -> Iterator[Alert]:
    sync, app = root.sync or "", root.app or ""
    if root.stalled:
        cause = root
        while below := next((child for child in cause.children if child.stalled), None):
            cause = below
        message = cause.message if cause is root else f"{cause.object}: {cause.message}"
        yield Alert(State.STALLED, message, sync, app, root.object)
    for node in root.walk():
        if node.suspended and node.with_team:
            yield Alert(State.SUSPENDED, node.suspended, sync, app, namespace=node.key.namespace)
        elif node.suspended:
            yield Alert(State.SUSPENDED, node.suspended, sync, app, node.object)
