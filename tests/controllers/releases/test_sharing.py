import random

import pytest

from gitops_ctl.controllers.releases.sharing import decide


@pytest.mark.parametrize(
    ("desires", "frozen", "named", "running", "version", "bindings"),
    [
        pytest.param({}, "", "a", "v1", None, "", id="the last has gone"),
        pytest.param({"b": "v1", "a": "v2"}, "", "", None, "v1", "b", id="the oldest gets a new site"),
        pytest.param({"a": "v1", "b": "v1"}, "", "a", "v1", "v1", "ab", id="one that agrees joins"),
        pytest.param({"a": "v2", "b": "v1"}, "", "b", "v1", "v1", "b", id="a newcomer has no say"),
        pytest.param({"a": "v2", "b": "v1"}, "", "a", "v1", "v2", "a", id="nor can it stop a promotion"),
        pytest.param({"a": "v2", "b": "v2"}, "", "ab", "v1", "v2", "ab", id="all are promoted"),
        pytest.param({"a": "v2", "b": "v1"}, "", "ab", "v1", "v1", "ab", id="half are promoted"),
        pytest.param({"a": "v2", "b": "v3"}, "", "ab", "v1", None, "ab", id="promoted apart"),
        pytest.param({"b": "v2"}, "", "a", "v1", "v2", "b", id="an heir takes over"),
        pytest.param(
            {"b": "v2", "c": "v1"}, "", "a", "v1", "v1", "c", id="the heir that changes nothing wins"
        ),
        pytest.param({}, "a", "a", "v1", None, "a", id="frozen alone"),
        pytest.param({"b": "v2"}, "a", "ab", "v1", None, "ab", id="a frozen one stops a promotion"),
        pytest.param({"b": "v1"}, "a", "a", "v1", "v1", "ab", id="joining a frozen one"),
    ],
)
def test_what_a_shared_website_runs(desires, frozen, named, running, version, bindings):
    assert decide(desires, set(frozen), set(named), running) == (version, list(bindings))


@pytest.mark.parametrize("seed", range(5))
def test_a_site_moves_only_with_every_incumbent_and_then_stays(seed):
    rng = random.Random(seed)
    for _ in range(500):
        desires = {name: rng.choice(["v1", "v2", "v3"]) for name in rng.sample("abcde", rng.randrange(5))}
        running = rng.choice([None, "v1", "v2"])
        named = set(rng.sample("abcde", rng.randrange(4))) if running else set()
        frozen = {name for name in sorted(named - desires.keys()) if rng.random() < 0.5}
        decision = version, bindings = decide(desires, frozen, named, running)

        if version not in (None, running):
            assert not frozen and all(desires[name] == version for name in named & desires.keys())
        assert bool(bindings) == bool(desires or frozen)
        assert frozen | (named & desires.keys()) <= set(bindings)
        assert all(desires[name] == version for name in set(bindings) - named)
        assert decide(desires, frozen, set(bindings), version or running) == decision
