"""The children that a Website's and a team's optional fields ask for."""

from tests.api.cases import EVERY_FEATURE
from tests.support.pruning import KEEP, anchored, annotate, condition, sync, uid
from tests.support.specs import document, team, website

OPTIONAL = ("Ingress", "HorizontalPodAutoscaler", "PodDisruptionBudget")
ROUTES = "httproutes.gateway.networking.k8s.io"


def test_each_field_makes_its_child_and_takes_it_away_again(repo, cluster, proxy):
    name = cluster.namespace()
    fields = {field: EVERY_FEATURE[field] for field in ("expose", "autoscale", "highlyAvailable")}
    sync(anchored(repo), website(name, "shop", replicas=3))
    before = uid(cluster, "Deployment", name, "shop")

    assert sync(repo, website(name, "shop", **fields)).created.keys() == {
        f"{kind}/{name}/shop" for kind in OPTIONAL
    }
    assert cluster.get("Deployment", name, "shop")["spec"]["replicas"] == 3
    proxy.clear()
    sync(repo)
    assert [each for each in proxy.writes() if f"/{name}/" in each.path and "/status" not in each.path] == []

    cluster.delete("Ingress", name, "shop")
    assert f"Ingress/{name}/shop" in sync(repo).created
    annotate(cluster, cluster.get("PodDisruptionBudget", name, "shop"), KEEP)
    outcome = sync(repo, website(name, "shop", worker=True, replicas=2))
    assert outcome.pruned.keys() == {f"{kind}/{name}/shop" for kind in ("Service", *OPTIONAL[:2])}
    assert "ownerReferences" not in cluster.get("PodDisruptionBudget", name, "shop")["metadata"]
    deployment = cluster.get("Deployment", name, "shop")
    assert (deployment["metadata"]["uid"], deployment["spec"]["replicas"]) == (before, 2)


def test_a_child_of_someone_elses_is_neither_taken_nor_deleted_and_the_site_still_runs(repo, cluster):
    name = cluster.namespace()
    spec = {"defaultBackend": {"service": {"name": "other", "port": {"number": 80}}}}
    theirs = cluster.create(document("networking.k8s.io/v1", "Ingress", name, "shop", spec=spec))
    outcome = sync(anchored(repo), website(name, "shop", expose={"host": "shop.example.com"}), code=1)
    assert "did not make it" in outcome.failed[f"Website/{name}/shop"]
    assert uid(cluster, "Deployment", name, "shop")
    sync(repo, website(name, "shop"))
    assert cluster.get(theirs) == theirs


def test_an_ingress_stays_until_the_route_that_replaces_it_works(repo, cluster, eventually):
    name = cluster.namespace()
    sync(anchored(repo), website(name, "shop", expose={"host": "shop.example.com"}), flags=["--wait"])
    routed = website(name, "shop", expose={"host": "shop.example.com", "gateway": "edge/public"})
    assert "no HTTPRoute" in sync(repo, routed, code=1).failed[f"Website/{name}/shop"]
    assert uid(cluster, "Ingress", name, "shop")

    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "gateway.networking.k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "HTTPRoute", "plural": "httproutes"},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
        ],
    }
    approved = {"api-approved.kubernetes.io": "unapproved, for a test"}
    crd = document(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", None, ROUTES, annotations=approved, spec=spec
    )
    try:
        outcome = sync(repo, routed, crd, flags=["--timeout", "0.1"], code=1)
        assert "not Accepted" in outcome.held[f"Website/{name}/shop"]
        assert uid(cluster, "Ingress", name, "shop")
        route = cluster.get("HTTPRoute", name, "shop")
        accepted = {
            "parentRef": route["spec"]["parentRefs"][0],
            "conditions": [{"type": "Accepted", "status": "True"}],
        }
        cluster.patch(route, {"status": {"parents": [accepted]}}, subresource="status")
        assert f"Ingress/{name}/shop" in sync(repo).pruned
        assert f"HTTPRoute/{name}/shop" in sync(repo, website(name, "shop"), crd).pruned
    finally:
        cluster.delete(crd)
        eventually(lambda: cluster.get(crd) is None)


def test_a_host_that_is_in_use_moves_only_to_a_site_with_ready_pods(repo, cluster):
    name = cluster.namespace()
    expose = {"host": f"{name}.example.com"}
    old = website(name, "old", expose=expose)
    sync(repo, old)
    broken = website(name, "new", expose=expose, image="registry.example.com/unpullable:1")
    assert (
        "once the pods are ready"
        in sync(repo, old, broken, flags=["--timeout", "0.1"], code=1).held[f"Website/{name}/new"]
    )
    assert cluster.get("Ingress", name, "new") is None
    assert f"Ingress/{name}/new" in sync(repo, old, website(name, "new", expose=expose)).created


def test_a_kind_that_may_not_be_listed_fails_only_the_sites_that_ask_for_it(repo, cluster, proxy):
    name = cluster.namespace()
    proxy.answer(403, path="/ingresses", times=None)
    sites = [website(name, "plain"), website(name, "public", expose={"host": "shop.example.com"})]
    assert sync(repo, *sites, code=1).failed.keys() == {f"Website/{name}/public"}


def test_a_change_that_a_suspended_child_blocks_is_no_success(repo, cluster):
    name = cluster.namespace()
    sync(repo, website(name, "shop"))
    assert repo.run("suspend", f"Deployment/{name}/shop", "--reason", "an incident").returncode == 0
    sync(repo)
    assert "an incident" in sync(repo, website(name, "shop", replicas=2), code=1).held[f"Website/{name}/shop"]
    assert condition(cluster.get("Website", name, "shop"), "Ready")["reason"] == "Suspended"


def test_a_teams_access_and_defaults_work_and_are_taken_away_again(repo, cluster, eventually):
    name = cluster.unique("team")

    def may(verb, **who):
        attributes = {"namespace": name, "verb": verb, "resource": "configmaps"}
        review = {"spec": {"resourceAttributes": attributes, **who}}
        return cluster.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)[
            "status"
        ]["allowed"]

    auditor, robot = {"groups": ["auditors"]}, {"user": "system:serviceaccount:ci:deployer"}
    access = [{"group": "auditors", "role": "view"}, {"serviceAccount": "ci/deployer", "role": "edit"}]
    extras = {
        "namespaceAnnotations": {"example.com/cost": "42"},
        "defaultRequests": {"cpu": "0.05", "memory": "64Mi"},
    }
    sync(repo, team(name, access=access, **extras))
    eventually(lambda: may("get", **auditor) and may("create", **robot))
    assert not may("create", **auditor)
    assert cluster.get("Namespace", name)["metadata"]["annotations"]["example.com/cost"] == "42"
    [limit] = cluster.get("LimitRange", name, "team-defaults")["spec"]["limits"]
    assert limit["defaultRequest"] == {"cpu": "50m", "memory": "64Mi"}

    # A binding that is in the way of one role must not keep another from being revoked.
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}
    cluster.create(
        document("rbac.authorization.k8s.io/v1", "RoleBinding", name, "team-admin", roleRef=reference)
    )
    outcome = sync(repo, team(name, access=[{"user": "ana", "role": "admin"}]), code=1)
    assert outcome.pruned.keys() == {f"RoleBinding/{name}/team-view", f"LimitRange/{name}/team-defaults"}
    eventually(lambda: not may("get", **auditor) and not may("get", **robot))
    assert "example.com/cost" not in cluster.get("Namespace", name)["metadata"]["annotations"]


def test_an_ingress_passes_between_a_manifest_and_a_site_with_its_uid(repo, cluster):
    name = cluster.namespace()
    spec = {"defaultBackend": {"service": {"name": "shop", "port": {"number": 80}}}}
    plain = [website(name, "shop"), document("networking.k8s.io/v1", "Ingress", name, "shop", spec=spec)]
    sync(repo, *plain)
    before = uid(cluster, "Ingress", name, "shop")
    sync(repo, website(name, "shop", expose={"host": "shop.example.com"}))
    assert cluster.get("Ingress", name, "shop")["spec"].keys() == {"rules"}
    sync(repo, *plain)
    assert cluster.get("Ingress", name, "shop")["spec"] == spec
    assert uid(cluster, "Ingress", name, "shop") == before
