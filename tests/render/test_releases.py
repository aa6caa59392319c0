import pytest

from gitops_ctl.model import well_known
from gitops_ctl.model.diagnostics import SpecError
from gitops_ctl.model.identity import Key
from gitops_ctl.render import profile, release_binding, rollout, target
from tests.api.cases import check
from tests.support import specs

RELEASE = specs.release("a", "v1")


@pytest.mark.parametrize(("guests", "welcome"), [("a", True), ("x, a", True), ("aa", False), ("*", False)])
def test_a_target_needs_an_invitation_by_name(guests, welcome):
    namespace = specs.namespace("b", annotations={well_known.RELEASES_FROM: guests})
    assert target.invited(specs.target("a", "t", namespace="b"), namespace) is welcome


def test_only_its_own_namespace_needs_no_invitation():
    assert target.invited(specs.target("a", "t"), None)
    assert not target.invited(specs.target("a", "t", namespace="b"), None)
    assert not target.invited(specs.target("a", "t", namespace="b"), specs.namespace("b"))


def test_a_target_places_names_and_patches_the_site():
    patch = [{"op": "replace", "path": "/replicas", "value": 3}, {"op": "remove", "path": "/port"}]
    place = specs.target("a", "t", namespace="b", nameSuffix="-eu", patch=patch)
    site = release_binding.website(RELEASE, place)
    assert Key.of(site) == release_binding.website_key(RELEASE, place)
    assert (str(Key.of(site)), site["spec"]) == (
        "Website/b/site-eu",
        {"image": specs.IMAGE, "replicas": 3, "port": 8080},
    )


def test_a_target_made_with_kubectl_may_have_no_spec():
    bare = specs.document(specs.SOLAR, "Target", "a", "t")
    assert str(Key.of(release_binding.website(RELEASE, bare))) == "Website/a/site"


@pytest.mark.parametrize(
    ("spec", "path", "words"),
    [
        ({"nameSuffix": "-" + "a" * 60}, ("spec", "nameSuffix"), "the most allowed is 63"),
        ({"patch": [{"op": "add", "path": "/image", "value": "a:latest"}]}, ("spec", "patch", 0), "pin the"),
        ({"patch": [{"op": "add", "path": "/replica", "value": 1}]}, ("spec", "patch", 0), "`replica`"),
        ({"patch": [{"op": "remove", "path": "/env"}]}, ("spec", "patch", 0, "path"), "there is no /env"),
    ],
)
def test_a_target_cannot_make_an_invalid_site(spec, path, words):
    with pytest.raises(SpecError, match=words) as raised:
        release_binding.website(RELEASE, specs.target("a", "t", **spec))
    assert raised.value.problem.path == path


def requirement(operator, *values):
    return {"matchExpressions": [{"key": "tier", "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("selector", "matched"),
    [
        ({}, ["prod", "test", "bare"]),
        ({"matchLabels": {"tier": "prod"}}, ["prod"]),
        (requirement("In", "prod", "test"), ["prod", "test"]),
        (requirement("NotIn", "prod"), ["test", "bare"]),
        (requirement("Exists"), ["prod", "test"]),
        (requirement("DoesNotExist"), ["bare"]),
        ({"matchLabels": {"tier": "prod"}, **requirement("NotIn", "prod")}, []),
    ],
)
def test_a_profile_selects_targets_of_its_own_namespace(selector, matched):
    places = [specs.target("a", tier, labels={"tier": tier}) for tier in ("prod", "test")]
    places += [specs.target("a", "bare"), specs.target("b", "foreign", labels={"tier": "prod"})]
    owner = specs.profile("a", "p", "v1", targetSelector=selector)
    assert [each["metadata"]["name"] for each in places if profile.matches(owner, each)] == matched


def test_binding_names_are_valid_distinct_and_survive_a_promotion():
    pairs = [("a-b", "c"), ("a", "b-c"), ("a" * 253, "b"), ("a" * 253, "c"), ("a" * 45 + ".b", "c")]
    names = set()
    for release in ("v1", "v2"):
        for owner, place in pairs:
            made = profile.binding(specs.profile("a", owner, release), specs.target("a", place))
            assert check(made) == (made, [])
            assert release_binding.release_key(made).name == release
            assert release_binding.target_key(made).name == place
            names.add(made["metadata"]["name"])
    assert len(names) == len(pairs)


def test_overrides_are_merged_before_the_patch_and_variables_by_name():
    env = [
        {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "B", "value": "b"},
    ]
    template = {
        "image": "site:1",
        "replicas": 2,
        "env": env,
        "args": ["a"],
        "autoscale": {"min": 2, "max": 3},
    }
    overrides = {"env": [{"name": "C"}, {"name": "A", "value": "a"}], "args": ["b"], "autoscale": {"max": 9}}
    patch = [{"op": "test", "path": "/autoscale/max", "value": 9}]
    place = check(specs.target("a", "t", overrides=overrides, patch=patch))[0]
    assert release_binding.website(specs.release("a", "v1", template=template), place)["spec"] == {
        "image": "site:1",
        "replicas": 2,
        "port": 8080,
        "env": [{"name": "A", "value": "a"}, env[1], {"name": "C"}],
        "args": ["b"],
        "autoscale": {"min": 2, "max": 9, "cpu": 70},
    }


@pytest.mark.parametrize(
    ("overrides", "path"),
    [({"autoscale": {"min": 5, "max": 2}}, ("autoscale", "min")), ({"expose": {"path": "/a"}}, ("expose",))],
)
def test_overrides_that_leave_an_invalid_site_are_the_targets_fault(overrides, path):
    with pytest.raises(SpecError, match="would be invalid") as raised:
        release_binding.website(specs.release("a", "v1"), specs.target("a", "t", overrides=overrides))
    assert raised.value.problem.path == ("spec", "overrides", *path)


def test_a_target_goes_with_the_first_step_that_matches_it_or_last():
    labels = {"a": {"ring": "canary", "region": "eu"}, "b": {"region": "eu"}, "c": {"region": "us"}}
    targets = [specs.target("n", name, labels=each, nameSuffix=name) for name, each in labels.items()]
    steps = [{"matchLabels": each} for each in ({"ring": "canary"}, {"ring": "none"}, {"region": "eu"})]
    staged = specs.profile("n", "p", "v1", rollout={"steps": steps, "soak": "1h2m3s"})
    assert [[key.name for key in step] for step in rollout.steps(staged, targets)] == [["a"], ["b"], ["c"]]
    assert rollout.soak_seconds(staged) == 3723
    assert [len(step) for step in rollout.steps(specs.profile("n", "p", "v1"), targets)] == [3]
