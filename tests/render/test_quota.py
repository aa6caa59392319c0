import pytest

from gitops_ctl.model.identity import Key
from gitops_ctl.render.expansion import Expander
from tests.support.specs import document, profile, release, target, team, website


def faults(*documents):
    found = Expander().expand({Key.of(each): each for each in documents}, {}).faults
    assert not any(each.blocks_sync for each in found)
    return found


def sized(name, replicas, *operations, **requests):
    patches = {"deployment": [{"op": "add", "path": path, "value": value} for path, value in operations]}
    return website("a", name, replicas=replicas, resources={"requests": requests}, patches=patches)


@pytest.mark.parametrize(
    ("cpu", "severities"),
    [("3499m", ["error"]), ("3500m", ["warning"]), ("4499m", ["warning"]), ("4500m", [])],
)
def test_replicas_that_do_not_fit_are_an_error_and_a_surge_a_warning(cpu, severities):
    found = faults(team("a", cpu=cpu), sized("big", 3, cpu=1), sized("small", 1, cpu="500m"))
    assert [each.severity for each in found] == severities
    assert all((each.problem.path, each.other.name) == (("spec", "cpu"), "big") for each in found)


def test_the_message_gives_both_amounts():
    [found] = faults(team("a", memory="1Gi"), sized("big", 3, memory="512Mi"))
    assert found.problem.message == "the sites in a need 1536Mi of requests.memory, but the quota is 1Gi"


def test_a_site_that_is_recreated_has_no_surge():
    assert faults(team("a", cpu=1), sized("w", 1, ("/spec/strategy", {"type": "Recreate"}), cpu=1)) == []


@pytest.mark.parametrize(("policy", "total"), [({}, "3"), ({"restartPolicy": "Always"}, "4")])
def test_a_sidecar_adds_to_a_pod_and_an_init_container_only_sets_its_least(policy, total):
    init = [{"name": "i", "image": "i:1", "resources": {"limits": {"cpu": 3, "memory": "1Mi"}}, **policy}]
    [found] = faults(team("a", cpu=2), sized("w", 1, ("/spec/template/spec/initContainers", init), cpu=1))
    assert f"need {total} of" in found.problem.message


def test_bound_sites_count_against_a_limit_on_pods():
    places = [target("a", name, nameSuffix=f"-{name}") for name in "xyz"]
    [found] = faults(team("a", quota={"pods": 2}), release("a", "v1"), profile("a", "p", "v1"), *places)
    assert (found.problem.path, found.severity, found.other.name) == (("spec", "quota", "pods"), "error", "p")


def test_a_quota_on_limits_needs_them_set_unless_a_limit_range_may():
    limited = team("a", quota={"limits.memory": "1Gi"})
    [found] = faults(limited, website("a", "w"))
    assert (found.key.name, found.problem.hint) == ("w", "set resources.limits.memory")
    assert faults(limited, website("a", "w"), document("v1", "LimitRange", "a", "defaults")) == []
    [found] = faults(limited, website("a", "w", resources={"limits": {"memory": "2Gi"}}))
    assert found.problem.path == ("spec", "quota", "limits.memory")


def test_another_namespaces_sites_do_not_count():
    assert faults(team("b", cpu="1m"), website("a", "w")) == []
