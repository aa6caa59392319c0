"""A limited app can do no more than an `admin` of its namespaces."""

import pytest

from gitops_ctl.check import rbac
from gitops_ctl.model.builtin import RBAC
from tests.check.checking import validate
from tests.support.specs import config_map, document, team, website

ADOPT = {"gitops-ctl.dev/adopt": "true"}
QUOTAS = {"apiGroups": [""], "resources": ["resourcequotas"], "verbs": ["get", "delete"]}
PODS = {"apiGroups": [""], "resources": ["pods", "pods/log"], "verbs": ["get"]}
BUCKETS = {"apiGroups": ["a.io"], "resources": ["buckets"], "verbs": ["get", "create", "patch"]}


def role(*rules, name="own", home="shop", kind="Role", **meta):
    return document(f"{RBAC}/v1", kind, home, name, rules=list(rules), **meta)


def binding(kind, name, home="shop", **meta):
    subjects = [{"apiGroup": RBAC, "kind": "Group", "name": "shop"}]
    reference = {"apiGroup": RBAC, "kind": kind, "name": name}
    return document(f"{RBAC}/v1", "RoleBinding", home, "grant", roleRef=reference, subjects=subjects, **meta)


def limit(repo, home="shop", *, allow=(), **settings):
    entry = {"path": "team", "namespaces": [home], **({"allow": list(allow)} if allow else {})}
    repo.settings(specs=["specs", entry], **settings)


def refusals(repo, *objects, allow=(), **settings):
    limit(repo, allow=allow, **settings)
    repo.write("team/a.yaml", list(objects))
    platform = [
        role(QUOTAS, name="platform"),
        role(QUOTAS, name="quotas", home=None, kind="ClusterRole"),
        role(
            BUCKETS,
            name="buckets",
            home=None,
            kind="ClusterRole",
            labels={f"{RBAC}/aggregate-to-edit": "true"},
        ),
    ]
    found = [each for each in validate(repo, *platform) if each.severity == "error"]
    assert all(each.blocks_sync and each.app == "team" for each in found)
    return [each.message for each in found]


@pytest.mark.parametrize(
    ("obj", "words", "allow"),
    [
        (
            binding("ClusterRole", "cluster-admin"),
            "bind ClusterRole/cluster-admin",
            "ClusterRole/cluster-admin",
        ),
        (binding("ClusterRole", "gitops-ctl-sync-a"), "bind ClusterRole/", "ClusterRole/gitops-ctl-sync-a"),
        (binding("Role", "platform"), "which grants `delete` on `resourcequotas`", "ClusterRole/quotas"),
        (role(PODS, QUOTAS), "grant `delete` on `resourcequotas`", "ResourceQuota"),
        (role({**PODS, "resources": ["*"]}), "grant `get` on `*`", "ClusterRole/cluster-admin"),
        (role({**QUOTAS, "apiGroups": [None]}), "grant `delete`", "ClusterRole/quotas"),
        (
            role({"apiGroups": [RBAC], "resources": ["roles"], "verbs": ["escalate"]}),
            "`escalate`",
            "ClusterRole/cluster-admin",
        ),
        (document("v1", "ResourceQuota", "shop", "more"), "declare this ResourceQuota", "ResourceQuota"),
        (document("v1", "LimitRange", "shop", "more"), "declare this LimitRange", "LimitRange"),
        (document("v1", "Endpoints", "shop", "elsewhere"), "declare this Endpoints", "Endpoints"),
        (binding("ClusterRole", "view", annotations=ADOPT), "adopt RoleBinding/shop/grant", "RoleBinding"),
        (document("a.io/v1", "Bucket", "shop", "b", annotations=ADOPT), "adopt Bucket/shop/b", "Bucket"),
    ],
)
def test_each_way_out_is_refused_until_the_entry_allows_it(repo, obj, words, allow):
    (message,) = refusals(repo, obj)
    assert words in message
    assert refusals(repo, obj, allow=[allow]) == []


def test_what_an_admin_could_do_needs_no_allow(repo):
    assert refusals(repo, role(PODS, BUCKETS), binding("Role", "own")) == []
    assert (
        refusals(
            repo, binding("ClusterRole", "admin"), document("v1", "ConfigMap", "shop", "a", annotations=ADOPT)
        )
        == []
    )


def test_a_patch_or_an_undeclared_role_is_no_way_round(repo):
    assert "no valid declaration" in refusals(repo, binding("Role", "only-in-the-cluster"))[0]
    patch = [{"op": "replace", "path": "/roleRef/name", "value": "cluster-admin"}]
    patches = [{"target": {"kind": "RoleBinding"}, "patch": patch}]
    assert "cluster-admin" in refusals(repo, binding("ClusterRole", "view"), patches=patches)[0]


def test_a_chart_or_an_overlay_is_no_way_round(repo, tools):
    limit(repo)
    repo.write("specs/team.yaml", team("shop"))
    repo.write("team/Chart.yaml", "apiVersion: v2\nname: a\nversion: 1.0.0\n")
    repo.write("team/templates/a.yaml", binding("ClusterRole", "cluster-admin"))
    assert ["may not bind ClusterRole/cluster-admin" in each.message for each in validate(repo)] == [True]
    repo.remove("team/Chart.yaml")
    repo.write("team/kustomization.yaml", "resources: [templates/a.yaml]\n")
    assert ["may not bind ClusterRole/cluster-admin" in each.message for each in validate(repo)] == [True]


@pytest.mark.parametrize(("name", "ours"), [("edit", rbac.EDIT), ("admin", rbac.ADMIN)])
def test_the_roles_are_those_of_a_real_cluster(cluster, name, ours):
    parts = ["view", "edit", "admin"][: 2 + (name == "admin")]
    real = [
        rule
        for part in parts
        for rule in rbac.rules_of(cluster.get("ClusterRole", f"system:aggregate-to-{part}"))
    ]
    assert (list(rbac.beyond(ours, real)), list(rbac.beyond(real, ours))) == ([], [])


def test_sync_applies_no_way_out_and_goes_on_with_the_rest(repo, cluster):
    home = cluster.unique("shop")
    limit(repo, home)
    repo.write("specs/team.yaml", team(home))
    repo.write("team/a.yaml", [config_map(home, "fine"), binding("ClusterRole", "cluster-admin", home)])
    repo.commit()
    result = repo.run("sync", "--once")
    assert (result.returncode, "may not bind ClusterRole/cluster-admin" in result.output) == (1, True)
    assert cluster.get("ConfigMap", home, "fine")
    assert cluster.get("RoleBinding", home, "grant") is None

    # A harmless Role, declared under the name of a powerful one that the platform made by hand.
    cluster.create(role(QUOTAS, home=home))
    repo.write("team/a.yaml", [config_map(home, "fine"), role(PODS, home=home), binding("Role", "own", home)])
    repo.commit()
    result = repo.run("sync", "--once", "--adopt")
    assert (result.returncode, "may not adopt" in result.output, "may not bind" in result.output) == (
        1,
        True,
        True,
    )
    assert (cluster.get("Role", home, "own")["rules"], cluster.get("RoleBinding", home, "grant")) == (
        [QUOTAS],
        None,
    )

    limit(repo, home, allow=["Role"])
    repo.commit()
    assert repo.run("sync", "--once", "--adopt").returncode == 0
    assert cluster.get("Role", home, "own")["rules"] == [PODS]
    assert cluster.get("RoleBinding", home, "grant")


def test_a_limited_site_does_not_adopt_a_route(repo, cluster, eventually):
    home, group = cluster.namespace(), "gateway.networking.k8s.io"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "HTTPRoute", "plural": "httproutes"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    approved = {"api-approved.kubernetes.io": "unapproved, for a test"}
    kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
    crd = document(*kind, None, f"httproutes.{group}", annotations=approved, spec=spec)
    route = document(f"{group}/v1", "HTTPRoute", home, "shop", spec={"hostnames": ["platform.example.com"]})

    def hosts_after_adopting(**allow):
        limit(repo, home, **allow)
        repo.commit()
        repo.run("sync", "--once", "--adopt", "--wait", "--timeout=2")
        return cluster.get(route)["spec"]["hostnames"]

    try:
        repo.write("specs/crd.yaml", crd)
        repo.commit()
        assert repo.run("sync", "--once").returncode == 0
        cluster.create(route)
        repo.write("team/a.yaml", website(home, "shop", expose={"host": "a.example.com", "gateway": "edge"}))
        assert hosts_after_adopting() == ["platform.example.com"]
        assert hosts_after_adopting(allow=["HTTPRoute"]) == ["a.example.com"]
    finally:
        cluster.delete(crd)
        eventually(lambda: cluster.get(crd) is None)
