import pytest

from tests.check.checking import validate, workload
from tests.support.cluster import ApiFailure
from tests.support.specs import document, namespace, profile, release, target, team, website

MEMORY = {"memory": "1Mi"}


def sized(name, replicas, kind="Deployment", *, spec=None, pod=None, **requests):
    spec = {"replicas": replicas, **(spec or {})} if replicas is not None else spec
    return workload(
        name, kind, spec=spec, pod=pod, resources={"requests": {"cpu": "1m", **MEMORY, **requests}}
    )


def limit_range(**item):
    return document("v1", "LimitRange", "shop", "defaults", spec={"limits": [{"type": "Container", **item}]})


@pytest.mark.parametrize(
    ("cpu", "severities"),
    [("3499m", ["error"]), ("3500m", ["warning"]), ("4499m", ["warning"]), ("4500m", [])],
)
def test_replicas_that_do_not_fit_are_an_error_and_a_surge_a_warning(repo, cpu, severities):
    big = website("shop", "big", replicas=3, resources={"requests": {"cpu": 1}})
    found = validate(repo, team("shop", cpu=cpu), big, sized("small", 1, "StatefulSet", cpu="500m"))
    assert [each.severity for each in found] == severities
    assert all(each.source.startswith("  cpu:") and "Deployment/shop/big" in str(each) for each in found)


def test_the_message_gives_both_amounts(repo):
    (found,) = validate(repo, team("shop", memory="1Gi"), sized("big", 3, memory="512Mi"))
    assert "namespace shop needs 1536Mi of requests.memory, but the quota is 1Gi" in found.message


def test_a_recreated_deployment_and_another_namespace_need_no_room(repo):
    recreated = sized("web", 1, spec={"strategy": {"type": "Recreate"}}, cpu=1)
    assert validate(repo, team("shop", cpu=1), team("blog", cpu="1m"), recreated) == []


@pytest.mark.parametrize(("policy", "total"), [({}, "3"), ({"restartPolicy": "Always"}, "4")])
def test_a_sidecar_adds_to_a_pod_and_an_init_container_only_sets_its_least(repo, policy, total):
    (init,) = workload(resources={"limits": {"cpu": 3, **MEMORY}}, **policy)["spec"]["template"]["spec"][
        "containers"
    ]
    pod = {"initContainers": [{**init, "name": "init"}]}
    (found,) = validate(repo, team("shop", cpu=2), sized("web", 1, pod=pod, cpu=1))
    assert f"needs {total} of" in found.message


def test_bound_sites_count_against_a_limit_on_pods(repo):
    places = [target("shop", name, nameSuffix=f"-{name}") for name in "xyz"]
    specs = team("shop", quota={"pods": 2}), release("shop", "v1"), profile("shop", "p", "v1")
    (found,) = validate(repo, *specs, *places)
    assert (found.severity, found.source.split()[0]) == ("error", "pods:")


def test_claims_count_once_for_each_replica(repo):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2Gi"}}}
    templates = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]}
    (found,) = validate(
        repo,
        team("shop", quota={"requests.storage": "7Gi", "persistentvolumeclaims": 4}),
        sized("db", 3, "StatefulSet", spec=templates),
        document("v1", "PersistentVolumeClaim", "shop", "files", spec=claim),
    )
    assert "needs 8Gi of requests.storage" in found.message


def test_an_autoscaler_counts_at_its_minimum_and_warns_at_its_maximum(repo):
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": reference, "minReplicas": 2, "maxReplicas": 5}
    autoscaler = document("autoscaling/v2", "HorizontalPodAutoscaler", "shop", "web", spec=spec)
    (found,) = validate(repo, team("shop"), sized("web", 30, cpu=1), autoscaler)
    assert (found.severity, found.source, "needs 5 of" in found.message) == (
        "warning",
        "  maxReplicas: 5",
        True,
    )


@pytest.mark.parametrize(("cpu", "severities"), [(1, []), (2, ["warning"]), (5, ["error"])])
def test_a_job_needs_room_only_while_it_runs(repo, cpu, severities):
    jobs = [sized(name, None, "Job", cpu=cpu if name == "a" else 1) for name in "ab"]
    found = validate(repo, team("shop"), sized("db", 3, "StatefulSet", cpu=1), *jobs)
    assert [each.severity for each in found] == severities


def test_limit_range_defaults_count(repo):
    defaults = limit_range(default={"cpu": 3, **MEMORY})
    (found,) = validate(repo, team("shop"), defaults, workload(kind="StatefulSet", spec={"replicas": 2}))
    assert "needs 6 of requests.cpu" in found.message


def test_a_pod_is_refused_exactly_when_the_server_refuses_it(repo, cluster, eventually):
    home = cluster.namespace()
    hard = {"cpu": 3, "limits.memory": "1Gi"}
    limits = [
        document("v1", "ResourceQuota", "shop", "team", spec={"hard": hard}),
        limit_range(default={"cpu": 1}, min={"cpu": "10m"}, max={"cpu": 2}, maxLimitRequestRatio={"cpu": 10}),
    ]
    for each in limits:
        cluster.create({**each, "metadata": {**each["metadata"], "namespace": home}})
    eventually(lambda: cluster.get("ResourceQuota", home, "team")["status"].get("used"))
    eventually(lambda: cluster.get("ServiceAccount", home, "default"))
    verdicts = []
    for resources in (
        {},
        {"limits": MEMORY},
        {"limits": {"memory": "2Gi"}},
        {"limits": {"cpu": "2500m", **MEMORY}},
        {"limits": MEMORY, "requests": {"cpu": "1500m"}},
        {"limits": MEMORY, "requests": {"cpu": "50m"}},
        {"limits": MEMORY, "requests": {"cpu": "100m"}},
        {"limits": {"cpu": "5m", **MEMORY}},
    ):
        spec = workload(resources=resources)["spec"]["template"]["spec"]
        ours = validate(repo, namespace("shop"), *limits, document("v1", "Pod", "shop", "a", spec=spec))
        try:
            verdicts.append(bool(cluster.apply(document("v1", "Pod", home, "a", spec=spec), dry_run=True)))
        except ApiFailure:
            verdicts.append(False)
        assert verdicts[-1] == (not ours), resources
    assert verdicts.count(True) == 2


def test_diff_live_reports_what_admission_would_refuse_and_sync_leaves_it_to_the_server(repo, cluster):
    home = cluster.unique("shop")
    patches = {"deployment": [{"op": "add", "path": "/spec/template/spec/hostPID", "value": True}]}
    repo.write("specs/a.yaml", [team(home, cpu="1m"), website(home, "web", patches=patches)])
    repo.commit()
    result = repo.run("diff", "--live")
    assert (result.returncode, "[quota]" in result.stderr, "[pod-security]" in result.stderr) == (
        2,
        True,
        True,
    )
    assert repo.run("sync", "--once").returncode == 0
    assert cluster.get("Deployment", home, "web")
