"""A limited app declares a custom kind only if the platform has given it that kind."""

import pytest

from gitops_ctl.model.builtin import RBAC
from tests.check.test_limits import limit, refusals, role
from tests.support import plain
from tests.support.specs import config_map, document

APPLICATION = document("argoproj.io/v1alpha1", "Application", "shop", "escape")


def aggregated(group, resource, verbs=("create", "patch"), into="admin"):
    rule = {"apiGroups": [group], "resources": [resource], "verbs": list(verbs)}
    labels = {f"{RBAC}/aggregate-to-{into}": "true"}
    return role(rule, name=f"{resource}.{group}", home=None, kind="ClusterRole", labels=labels)


def test_a_custom_kind_needs_the_line_that_the_error_gives(repo):
    assert len(refusals(repo, APPLICATION, allow=["Application.other.io"])) == 1
    assert "`allow: [Application.argoproj.io]`" in repo.run("validate").output
    install = repo.run("install", "--image=ctl:1", "--repo=https://git.example.com/a.git")
    assert (install.returncode, install.stdout) == (2, "")
    assert refusals(repo, APPLICATION, allow=["Application.argoproj.io"]) == []
    assert refusals(repo, document("gateway.networking.k8s.io/v1", "HTTPRoute", "shop", "a")) == []


def test_a_cluster_role_gives_a_kind_only_if_it_lets_admin_write_it(repo):
    crd = plain.definition("a.io", "Cactus")
    crd["metadata"]["name"], crd["spec"]["names"]["plural"] = "cacti.a.io", "cacti"
    for granted, is_refused in [
        (aggregated("a.io", "cacti"), False),
        (aggregated("a.io", "*", ["*"], into="edit"), False),
        (aggregated("a.io", "cacti", ["get", "list"]), True),
        (aggregated("a.io", "cacti", into="monitoring"), True),
        (aggregated("b.io", "cacti"), True),
    ]:
        repo.write("specs/operator.yaml", [crd, granted])
        assert len(refusals(repo, document("a.io/v1", "Cactus", "shop", "a"))) == is_refused, granted


@pytest.mark.parametrize("entry", ["Cactus", "Cactus.a.io"])
def test_a_role_may_grant_an_allowed_kind_by_the_plural_that_its_crd_gives(repo, entry):
    def granting(group):
        return role({"apiGroups": [group], "resources": ["cacti"], "verbs": ["get"]})

    crd = plain.definition("a.io", "Cactus")
    crd["metadata"]["name"], crd["spec"]["names"]["plural"] = "cacti.a.io", "cacti"
    repo.write("specs/operator.yaml", crd)
    assert refusals(repo, granting("a.io"), allow=[entry]) == []
    assert len(refusals(repo, granting("b.io"), allow=[entry])) == 1
    assert len(refusals(repo, granting("a.io"), allow=["Cactus.b.io"])) == 1


def test_a_limited_app_cannot_widen_an_allowed_kind_with_a_crd_of_its_own(repo):
    crd = plain.definition("a.io", "Cactus")
    crd["metadata"]["name"], crd["spec"]["names"]["plural"] = "vaults.a.io", "vaults"
    vaults = role({"apiGroups": ["a.io"], "resources": ["vaults"], "verbs": ["get"]})
    assert any("`get` on `vaults`" in each for each in refusals(repo, crd, vaults, allow=["Cactus"]))


def test_a_refused_object_in_the_cluster_is_neither_changed_nor_pruned(repo, cluster):
    home = cluster.namespace()
    group = f"{home}.example.com"
    crd = plain.definition(group, "Widget")

    def sync(size, code):
        widget = document(f"{group}/v1", "Widget", home, "a", spec={"size": size})
        repo.write("team/a.yaml", [widget, config_map(home, "fine", size=size)])
        repo.commit()
        result = repo.run("sync", "--once")
        assert result.returncode == code, result
        assert cluster.get("ConfigMap", home, "fine")["data"] == {"size": size}
        return cluster.get(widget)["spec"]["size"]

    repo.write("specs/crd.yaml", crd)
    try:
        limit(repo, home, allow=["Widget"])
        assert sync("small", 0) == "small"
        limit(repo, home)
        assert sync("large", 1) == "small"
        repo.write("specs/role.yaml", aggregated(group, "widgets"))
        assert sync("large", 0) == "large"
    finally:
        cluster.delete(crd)
        if granted := cluster.get("ClusterRole", f"widgets.{group}"):
            cluster.delete(granted)
