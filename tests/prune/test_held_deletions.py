"""Ordinary mistakes that would delete live work. `diff` foresees each hold, and `sync` keeps to it."""

from tests.support.pruning import (
    anchored,
    annotate,
    definition,
    deletes,
    deployment,
    foreseen,
    secret,
    service,
    sync,
    uid,
    widget,
)
from tests.support.specs import config_map, document, namespace, profile, release, target, team, website

IDLE = {"image": "site:1", "replicas": 0}


def fleet(name, rings, selector):
    targets = [
        target(name, f"t{number}", labels={"ring": ring}, nameSuffix=f"-{number}")
        for number, ring in enumerate(rings)
        if ring
    ]
    return [release(name, "v1", template=IDLE), *targets, profile(name, "all", "v1", {"ring": selector})]


def test_a_profile_keeps_its_sites_through_a_typo_relabelled_targets_and_removed_ones(repo, cluster, proxy):
    name = cluster.namespace()
    sites = [f"Website/{name}/site-{number}" for number in range(4)]
    sync(repo, fleet(name, "aaaa", "a"))
    for mistake, held, why in [
        (fleet(name, "aaaa", "typo"), sites, "matches no Target"),
        (fleet(name, "bbba", "a"), sites[:3], "would lose 3 of its 4 sites"),
        (fleet(name, [None, None, "b", "a"], "a"), sites[:3], "would lose 3 of its 4 sites"),
    ]:
        plan = foreseen(repo, mistake)
        outcome = sync(repo, code=1)
        assert not plan.pruned and outcome.held.keys() <= plan.held.keys()
        assert [each for each in outcome.held if each in sites] == held and why in outcome.held[sites[0]]
        assert sync(repo, fleet(name, "aaaa", "a")).report["changes"] == []
    assert deletes(proxy) == []

    sync(repo, fleet(name, "bbbb", "b"))
    assert deletes(proxy) == []
    repo.git("reset", "--soft", "HEAD~")
    assert "force-push" in sync(repo, fleet(name, "abbb", "b"), code=1).held[sites[0]]
    assert sites[0] in sync(repo, allow=[sites[0]]).pruned
    held = sync(repo, fleet(name, "abbb", "none"), code=1)
    assert set(sites[1:]) <= sync(repo, allow=list(held.approvals.values())).pruned.keys()


def test_most_of_an_apps_workloads_are_held_and_one_site_or_an_empty_team_is_not(repo, cluster):
    name, empty = cluster.namespace(), cluster.unique("team")
    limited = {"path": "teams/empty", "namespaces": [empty]}
    repo.settings(specs=["specs", limited])
    repo.write("teams/empty/all.yaml", config_map(empty, "placeholder"))
    sites = [website(name, f"w{number}", replicas=0) for number in range(5)]
    sync(anchored(repo), sites, team(empty))

    repo.settings()
    repo.remove("teams")
    assert not foreseen(repo, sites[1:]).held
    assert {f"Website/{name}/w0", f"TeamNamespace/{empty}"} <= sync(repo).pruned.keys()

    plan = foreseen(repo, sites[4:])
    assert plan.held[f"Website/{name}/w1"] == "this would delete 3 of 4 workloads"
    assert list(sync(repo, code=1).held.values()) == ["this would delete 3 of 4 workloads"] * 3


def test_sites_that_become_plain_manifests_stop_nothing(repo, cluster):
    name = cluster.namespace()
    sync(repo, (website(name, each, replicas=0, selector={"app": each}) for each in "abc"))
    assert not foreseen(repo, (deployment(name, each) for each in "abc")).held
    assert f"Website/{name}/a" in sync(repo).pruned


def test_what_a_revert_would_not_bring_back_is_held_until_approved(repo, cluster, proxy):
    name = cluster.namespace()
    group = f"{name}.example.com"
    balancer = service(name, "front", {"app": "a"})
    balancer["spec"]["type"] = "LoadBalancer"
    unused = {**balancer, "metadata": {"namespace": name, "name": "unused"}}
    bucket, filled = widget(group, name, "bucket"), secret(name, "filled")
    sync(
        repo, definition(group), bucket, widget(group, name, "plain"), balancer, unused, filled, secret(name)
    )
    cluster.patch(bucket, {"metadata": {"finalizers": ["example.com/x"]}}, manager="operator")
    cluster.patch(
        balancer, {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}}, subresource="status"
    )
    cluster.patch(filled, {"stringData": {"token": "theirs"}}, manager="operator")

    plan = foreseen(repo, definition(group))
    assert {f"Widget/{name}/bucket", f"Service/{name}/front"} <= plan.may_be_held.keys()
    live = foreseen(repo, definition(group), flags=["--live"])
    assert (
        sync(repo, code=1).held
        == live.held
        == {
            f"Widget/{name}/bucket": "its finalizer example.com/x may delete data outside the cluster",
            f"Service/{name}/front": "its load balancer would lose the address 192.0.2.7",
            f"Secret/{name}/filled": "it has keys that Git did not write: token",
        }
    )
    assert len(deletes(proxy)) == 3
    repo.settings(prune={"disposable": ["Widget"], "allow": [f"Service/{name}/front", f"Secret/{name}/*"]})
    assert len(sync(repo).pruned) == 3
    cluster.patch(bucket, {"metadata": {"finalizers": None}})


def stateful_set(name, replicas):
    spec = deployment(name, "db")["spec"] | {"replicas": replicas, "podManagementPolicy": "Parallel"}
    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": storage}]
    spec["persistentVolumeClaimRetentionPolicy"] = {"whenScaled": "Delete", "whenDeleted": "Delete"}
    return document("apps/v1", "StatefulSet", name, "db", spec=spec)


def test_a_scale_down_that_deletes_claims_is_held_and_an_approved_diff_names_them(repo, cluster, eventually):
    name = cluster.namespace()
    claims = [f"PersistentVolumeClaim/{name}/data-db-{ordinal}" for ordinal in range(3)]
    sync(anchored(repo), stateful_set(name, 3))
    eventually(
        lambda: (
            sum(
                "ownerReferences" in each["metadata"]
                for each in cluster.list("PersistentVolumeClaim", namespace=name)
            )
            == 3
        )
    )

    plan = foreseen(repo, stateful_set(name, 2))
    outcome = sync(repo, code=1)
    assert plan.held == outcome.held and outcome.approvals == {claims[2]: claims[2]}
    assert cluster.get("StatefulSet", name, "db")["spec"]["replicas"] == 3

    repo.settings(prune={"allow": [claims[2]]})
    assert list(foreseen(repo, stateful_set(name, 2), flags=["--live"]).pruned) == [claims[2]]
    assert list(sync(repo).configured) == [f"StatefulSet/{name}/db"]

    assert claims[1] in foreseen(repo, []).held[f"StatefulSet/{name}/db"]
    repo.settings(prune={"allow": [f"StatefulSet/{name}/db"]})
    for flags in ([], ["--live"]):
        assert f"{claims[0]}, {claims[1]}" in foreseen(repo, [], flags=flags).pruned[f"StatefulSet/{name}/db"]


def reader(name, settings, image="site:1"):
    return website(name, "site", image=image, envFrom=[{"configMapRef": {"name": settings}}])


def test_what_a_workload_needs_is_held_and_what_only_old_pods_need_goes_by_itself(repo, cluster, eventually):
    name = cluster.namespace()
    old, new = config_map(name, "old"), config_map(name, "new")
    sync(anchored(repo), reader(name, "old"), old, flags=["--wait"])
    plan = foreseen(repo, reader(name, "old"))
    assert (
        sync(repo, code=1).held
        == plan.held
        == {f"ConfigMap/{name}/old": f"it is in use by Deployment/{name}/site"}
    )

    repo.write("specs/all.yaml", reader(name, "new", "unpullable:1"), new)
    stuck = repo.commit()
    daemon = repo.start("sync", "--interval", "0.1")
    status = eventually(
        lambda: (found := cluster.get("GitSync", repo.name)["status"])["revision"] == stuck and found
    )
    assert uid(cluster, old) and not status["held"] and status["conditions"][0]["status"] == "True"
    assert f"ConfigMap/{name}/old is not pruned yet" in daemon.output()
    with cluster.pods_paused():
        repo.write("specs/all.yaml", reader(name, "new"), new)
        fixed = repo.commit()
        eventually(lambda: cluster.get("GitSync", repo.name)["status"]["revision"] == fixed)
        assert uid(cluster, old)
    eventually(lambda: not uid(cluster, old), timeout=20)


def test_a_renamed_or_moved_site_goes_only_once_its_successor_is_ready(repo, cluster):
    name, other = cluster.namespace(), cluster.namespace()
    plain = [deployment(name, "plain"), service(name, "plain", {"app": "plain"})]
    sync(anchored(repo), website(name, "old"), plain, flags=["--wait"])

    broken = website(name, "new", image="unpullable:1")
    assert f"until Website/{name}/new" in foreseen(repo, broken).pruned[f"Website/{name}/old"]
    waiting = sync(repo, flags=["--timeout", "0.1", "--wait"], code=1)
    assert waiting.held.keys() == {f"Website/{name}/old", f"Deployment/{name}/plain", f"Service/{name}/plain"}
    approved = sync(repo, allow=[f"Website/{name}/old"], flags=["--timeout", "0.1", "--wait"], code=1)
    assert approved.held == waiting.held
    assert waiting.held.keys() <= sync(repo, website(name, "new"), flags=["--wait"]).pruned.keys()

    repo.settings(specs=["specs", "other"])
    repo.write("other/all.yaml", website(other, "new", image="not a valid image", port="none"))
    assert list(sync(repo, [], code=1).held) == [f"Website/{name}/new"]
    repo.write("other/all.yaml", website(other, "new"))
    assert f"Website/{name}/new" in sync(repo, flags=["--wait"]).pruned


MARKS = [
    {"annotations": {"helm.sh/resource-policy": "keep"}},
    {"annotations": {"argocd.argoproj.io/sync-options": "Validate=false, Prune=false"}},
    {"annotations": {"argocd.argoproj.io/sync-options": "Delete=false"}},
    {"annotations": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}},
    {"labels": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}},
]


def test_other_tools_marks_protect_and_what_kubernetes_keeps_is_released(repo, cluster, proxy):
    name = cluster.namespace()
    marked = [document("v1", "ConfigMap", name, f"m{number}", **mark) for number, mark in enumerate(MARKS)]
    by_hand, account = config_map(name, "by-hand"), document("v1", "ServiceAccount", name, "default")
    sync(anchored(repo), marked, by_hand, namespace("default"), account)
    annotate(cluster, by_hand, MARKS[0]["annotations"])
    sync(repo)
    plan = foreseen(repo, [])
    outcome = sync(repo)
    assert outcome.orphaned.pop(f"ConfigMap/{name}/by-hand")
    assert outcome.orphaned == plan.orphaned and len(outcome.orphaned) == len(MARKS) + 2
    assert outcome.orphaned["Namespace/default"] == "Kubernetes keeps it"
    assert sync(repo).report["changes"] == [] and deletes(proxy) == []


def test_a_failed_prune_is_logged_with_its_object_and_cause(repo, cluster, proxy, eventually):
    name = cluster.namespace()
    sync(anchored(repo), config_map(name, "a"))
    proxy.answer(403, method="DELETE", message="not yours to delete", times=None)
    repo.write("specs/all.yaml", [])
    repo.commit()
    daemon = repo.start("sync", "--interval", "0.1")
    eventually(lambda: f"failed ConfigMap/{name}/a: not pruned: not yours to delete" in daemon.output())
