import random

from gitops_ctl.apply.health import Health
from gitops_ctl.controllers.releases.staging import Request, TargetState, Version, decide

V1, V2, V3 = (Version(name, "digest") for name in ("v1", "v2", "v3"))
READY, STARTING, STALLED = Health(True), Health(False, "0/1"), Health(False, "0/1", stalled=True)
SOAK = 60


def on(target, version, health=READY, since=1):
    return TargetState(target, version, health, since if health.ready else None)


def new(target, takes_over=False):
    return TargetState(target, None, STARTING, takes_over=takes_over)


def outcome(steps, wanted, previous=None, now=1000, exists=True):
    """The Release of each Target in order, the step and the reason."""
    versions, progress = decide(steps, Request(wanted, SOAK, bool(previous), previous), now, lambda _: exists)
    names = " ".join(
        versions[each.target].name if each.target in versions else "-" for step in steps for each in step
    )
    return (names, progress.step, progress.reason) if progress else (names,)


def test_a_step_starts_once_all_earlier_ones_have_been_ready_for_the_soak():
    later = [[on("c", V1)], [on("d", V1)]]
    assert outcome([[on("a", V1), on("b", V1)], *later], V2) == ("v2 v2 v1 v1", 1, "Progressing")
    assert outcome([[on("a", V2), on("b", V2, STARTING)], *later], V2) == ("v2 v2 v1 v1", 1, "Progressing")
    soaking = [[on("a", V2), on("b", V2, since=990)], *later]
    assert outcome(soaking, V2, now=1049) == ("v2 v2 v1 v1", 1, "Soaking")
    assert outcome(soaking, V2, now=1050) == ("v2 v2 v2 v1", 2, "Progressing")


def test_the_last_step_does_not_soak():
    assert outcome([[on("a", V2)], [on("b", V2, since=1000)]], V2, V1) == ("v2 v2",)


def test_a_site_that_stalls_stops_the_rollout_even_after_its_step():
    assert outcome([[on("a", V2, STALLED)], [on("b", V2)], [on("c", V1)]], V2, V1) == (
        "v2 v2 v1",
        2,
        "Stalled",
    )


def test_a_fix_starts_at_a_canary_that_had_stalled():
    assert outcome([[on("a", V2, STALLED)], [on("b", V1)]], V3, V1) == ("v3 v1", 1, "Progressing")


def test_going_back_skips_the_steps_but_going_to_an_earlier_canary_does_not():
    steps = [[on("a", V3)], [on("b", V2, STALLED)], [on("c", V1)]]
    assert outcome(steps, V1, previous=V1)[0] == "v1 v1 v1"
    assert outcome(steps, V2, previous=V1)[0] == "v2 v2 v1"
    assert outcome([[on("a", V2)], [on("b", V2, STALLED)]], V1, previous=V1)[0] == "v1 v1"


def test_a_canary_that_is_moved_to_the_last_step_does_not_take_that_step_along():
    steps = [[on("b", V1)], [on("a", V2, STALLED), on("c", V1)]]
    assert outcome(steps, V2, previous=V1)[0] == "v2 v2 v1"


def test_new_targets_start_at_once_unless_a_rollout_is_under_way():
    assert outcome([[new("a")], [new("b")]], V1) == ("v1 v1",)
    steps = [[on("a", V2, STALLED)], [new("b")]]
    assert outcome(steps, V2, previous=V1)[0] == "v2 v1"
    assert outcome(steps, V2, previous=V1, exists=False)[0] == "v2 -"


def test_running_sites_are_taken_over_step_by_step():
    assert outcome([[new("a", takes_over=True)], [new("b", takes_over=True)]], V2) == (
        "v2 -",
        1,
        "Progressing",
    )


def test_over_any_history_a_broken_release_reaches_only_the_canary_and_a_sound_one_reaches_all():
    rng = random.Random(15)
    for _ in range(200):
        names = [[f"{step}{index}" for index in range(rng.randint(1, 2))] for step in "abc"]
        states = {name: on(name, V1) for step in names for name in step}
        progress, wanted = None, V1
        for now in range(100, 4000, 20):
            if now < 2000 and rng.random() < 0.1:
                wanted = rng.choice([V1, V2, V3])
            if now == 2000:
                wanted = V3
            if rng.random() < 0.05:
                progress = None  # the status was lost
            request = Request(wanted, SOAK, bool(progress), progress and progress.previous)
            steps = [[states[name] for name in step] for step in names]
            versions, progress = decide(steps, request, now, lambda _: True)
            for name, state in states.items():
                if versions[name] != state.version:
                    states[name] = on(name, versions[name], STARTING)
                elif state.health == STARTING and rng.random() < 0.5:
                    states[name] = on(name, state.version, STALLED if state.version == V2 else READY, now)
            assert all(name in names[0] for name in states if states[name].version == V2)
        assert ({state.version for state in states.values()}, progress) == ({V3}, None)
