"""Which Release each Target of a staged rollout should run now, and what the rollout waits for. Pure.

The bindings are the rollout's state, so it goes on from the same point after a restart.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from gitops_ctl.apply.health import Health
from gitops_ctl.model.identity import Key


class Version(NamedTuple):
    """A Release as it is at one time. Editing it makes a new version, which is rolled out like any other."""

    name: str
    digest: str


class TargetState(NamedTuple):
    target: Key
    version: Version | None  # None while it has no binding
    health: Health
    ready_since: float | None = None
    takes_over: bool = False  # it has no binding, and any would change a Website that is already running


class Progress(NamedTuple):
    step: int  # the latest that has started, from 1
    reason: Literal["Progressing", "Soaking", "Stalled"]
    waits_for: TargetState | None  # None while it soaks
    soak_until: float
    previous: Version | None  # the version that the rollout started from


class Decision(NamedTuple):
    versions: dict[Key, Version]  # by Target; one that is left out gets no binding yet
    progress: Progress | None  # None if no rollout is under way


class Request(NamedTuple):
    wanted: Version
    soak: float
    is_under_way: bool  # as the Profile's status says
    previous: Version | None  # likewise


def decide(
    steps: Sequence[Sequence[TargetState]], request: Request, now: float, exists: Callable[[Version], bool]
) -> Decision:
    """`exists` says whether a Release is still as it was in that version."""
    wanted = request.wanted

    def is_behind(state: TargetState) -> bool:
        return state.takes_over or state.version not in (None, wanted)

    if not (request.is_under_way or any(is_behind(state) for step in steps for state in step)):
        # Nothing that runs would change, as on a new cluster, so the steps have nothing to protect.
        return Decision({state.target: wanted for step in steps for state in step}, None)

    is_going_back = request.previous == wanted
    previous = wanted if is_going_back else _last_steps_version(steps, wanted) or request.previous
    unready: list[TargetState] = []
    started, soak_until = 0, 0.0
    for step in steps:
        may_start = is_going_back or not (unready or now < soak_until)
        has_started = any(state.version for state in step) and not any(map(is_behind, step))
        if not (may_start or has_started):
            break
        started += 1
        for state in step:
            if state.version != wanted:
                unready.append(state._replace(health=Health(False, f"it is moving to {wanted.name}")))
            elif not state.health.ready:
                unready.append(state)
            else:
                soak_until = max(soak_until, (state.ready_since or now) + request.soak)

    versions = {state.target: wanted for step in steps[:started] for state in step}
    for_new_targets = previous if previous and exists(previous) else None
    for state in (state for step in steps[started:] for state in step if not state.takes_over):
        if version := state.version or for_new_targets:
            versions[state.target] = version

    if stalled := next((state for state in unready if state.health.stalled), None):
        return Decision(versions, Progress(started, "Stalled", stalled, soak_until, previous))
    if unready:
        return Decision(versions, Progress(started, "Progressing", unready[0], soak_until, previous))
    if started < len(steps):
        return Decision(versions, Progress(started, "Soaking", None, soak_until, previous))
    return Decision(versions, None)


def _last_steps_version(steps: Sequence[Sequence[TargetState]], wanted: Version) -> Version | None:
    """What most of the last bound Targets run, other than `wanted`. Earlier ones may run a failed canary."""
    for step in reversed(steps):
        if bound := [state.version for state in step if state.version]:
            others = Counter(version for version in bound if version != wanted)
            return others.most_common(1)[0][0] if others else None
    return None
