import random

import pytest

from gitops_ctl.controllers.releases.holders import holders, names
from gitops_ctl.model.identity import Key
from tests.controllers.releases.releasing import BINDING_FINALIZER, FOREIGN, PROFILE_FINALIZER
from tests.support import specs

V1 = Key.of(specs.release("shop", "v1"))
STATES = ("active", "leaving", "let go")


def _in_state(obj, state, finalizer, **meta):
    meta |= {"uid": obj["metadata"]["name"], "finalizers": [FOREIGN if state == "let go" else finalizer]}
    if state != "active":
        meta["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    return {**obj, "metadata": obj["metadata"] | meta}


def profile(name, state="active", release="v1"):
    return _in_state(specs.profile("shop", name, release), state, PROFILE_FINALIZER)


def binding(name, state="active", release="v1", of=None, namespace="shop"):
    owners = [{"kind": "Profile", "uid": of, "controller": True}] if of else []
    return _in_state(
        specs.binding(namespace, name, release, "prod"), state, BINDING_FINALIZER, ownerReferences=owners
    )


def activity(profiles, bindings):
    return {each.obj["metadata"]["name"]: each.active for each in holders(V1, profiles, bindings)}


@pytest.mark.parametrize(
    ("profiles", "bindings", "expected"),
    [
        ([], [], {}),
        ([profile("p")], [binding("b")], {"p": True, "b": True}),
        ([profile("p", release="v2")], [binding("b", release="v2"), binding("c", namespace="blog")], {}),
        ([], [binding("b", "leaving")], {"b": False}),
        ([profile("p", "let go")], [binding("b", "let go")], {}),
        ([profile("p", "leaving")], [binding("b", of="p")], {"p": False, "b": False}),
        ([profile("p", "leaving")], [binding("b", "let go", of="p")], {"p": False}),
        ([profile("p", "leaving")], [binding("b")], {"p": False, "b": True}),
        ([profile("p", release="v2")], [binding("b", of="p")], {"b": True}),
        ([], [binding("b", of="a Profile that is gone")], {"b": True}),
    ],
)
def test_who_holds_a_release_and_who_is_active(profiles, bindings, expected):
    assert activity(profiles, bindings) == expected


def test_a_profile_is_named_in_place_of_its_bindings():
    profiles = [profile("p"), profile("q", release="v2")]
    found = holders(V1, profiles, [binding("z"), binding("p1", of="p"), binding("q1", of="q")])
    assert names(found) == ["Profile/p", "ReleaseBinding/q1", "ReleaseBinding/z"]


@pytest.mark.parametrize("seed", range(5))
def test_deleting_never_frees_a_release_and_only_letting_go_does(seed):
    rng = random.Random(seed)
    for _ in range(100):
        states = {name: rng.choice(STATES) for name in ("p", "q", "a", "b", "c")}
        releases = {name: rng.choice(["v1", "v2"]) for name in states}
        owners = {name: rng.choice([None, "p", "q"]) for name in "abc"}

        def held(states, releases=releases, owners=owners):
            return activity(
                [profile(name, states[name], releases[name]) for name in "pq"],
                [binding(name, states[name], releases[name], of) for name, of in owners.items()],
            )

        before, name = held(states), rng.choice(list(states))
        if states[name] == "active":
            after = held(states | {name: "leaving"})
            assert after.keys() == before.keys()
            assert not after.get(name) and all(before[each] for each in after if after[each])
        assert held(states | {name: "let go"}).keys() == before.keys() - {name}
