"""Pruning what charts, overlays and baselines yield."""

import pytest

from tests.load.sources.making import PASSWORD, helm_chart, text_of, write_chart, write_kustomization
from tests.support.pruning import anchored, claim, deployment, foreseen, sync, uid
from tests.support.specs import IMAGE, config_map, document, team
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def _empty_cache(tools, session_cluster, home, monkeypatch):
    monkeypatch.setenv("GITOPS_CTL_CACHE_DIR", str(home / "cache"))


def reading(workload, name):
    pod = workload["spec"].get("jobTemplate", workload)["spec"]["template"]["spec"]
    pod["containers"][0]["envFrom"] = [{"configMapRef": {"name": name}}]
    return workload


def cron_job(namespace, name):
    pod = {"spec": {"restartPolicy": "Never", "containers": [{"name": "run", "image": IMAGE}]}}
    spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": pod}}}
    return document("batch/v1", "CronJob", namespace, name, spec=spec)


def test_each_cluster_gets_its_overlay_and_new_hashes_need_no_approval(repo, cluster):
    namespaces = {name: cluster.namespace() for name in ("staging", "prod")}
    repo.settings(clusters={name: {"specs": [f"clusters/{name}"]} for name in namespaces})
    repo.write("specs/base/web.yaml", reading(deployment(None, "web"), "part-0"))
    for name, namespace in namespaces.items():
        replicas = [{"name": "web", "count": 2 if name == "prod" else 1}]
        write_kustomization(
            repo, f"clusters/{name}", resources=["../../specs/base"], namespace=namespace, replicas=replicas
        )

    def generate(level, count=12):
        parts = [{"name": f"part-{number}", "literals": [f"LEVEL={level}"]} for number in range(count)]
        write_kustomization(repo, "specs/base", resources=["web.yaml"], configMapGenerator=parts)

    def levels():
        found = cluster.list("ConfigMap", namespace=namespaces["prod"])
        return [each["data"]["LEVEL"] for each in found if "LEVEL" in each["data"]]

    generate("info")
    sync(repo, flags=["--cluster=staging"])
    assert cluster.get("Deployment", namespaces["staging"], "web")["spec"]["replicas"] == 1
    assert cluster.get("Deployment", namespaces["prod"], "web") is None
    repo.name += "-2"  # under another name, the sandbox can play the other cluster
    repo.settings(clusters={name: {"specs": [f"clusters/{name}"]} for name in namespaces})
    sync(repo, flags=["--cluster=prod"])
    assert cluster.get("Deployment", namespaces["prod"], "web")["spec"]["replicas"] == 2

    generate("debug")
    assert foreseen(repo, flags=["--cluster=prod"]).held == {}
    assert sync(repo, flags=["--cluster=prod"]).held == {}
    eventually(lambda: sync(repo, flags=["--cluster=prod"]) and levels() == ["debug"] * 12)

    generate("debug", count=1)
    assert len(sync(repo, flags=["--cluster=prod"], code=1).held) == 11


def test_a_config_map_stays_while_a_workload_with_no_pod_cannot_turn_to_the_next(repo, cluster):
    home = cluster.namespace()
    sync(anchored(repo), config_map(home, "old", a="1"), reading(cron_job(home, "report"), "old"))
    changed = reading(cron_job(home, "report"), "new")
    refused = {**changed, "spec": changed["spec"] | {"timeZone": "Nowhere/Land"}}
    assert f"CronJob/{home}/report" in sync(repo, config_map(home, "new", a="2"), refused, code=1).failed
    assert uid(cluster, "ConfigMap", home, "old")
    assert list(sync(repo, config_map(home, "new", a="2"), changed).pruned) == [f"ConfigMap/{home}/old"]


def test_a_charts_passwords_stay_as_long_as_the_data_that_they_may_open(repo, cluster):
    home = cluster.namespace()
    write_chart(repo, "charts/shop", PASSWORD)
    release, store = helm_chart(home, "shop", "../charts/shop"), f"Secret/{home}/shop-random-values"
    other = config_map(home, "other", a="1")
    sync(anchored(repo), release, other)
    password = text_of(cluster.get("Secret", home, "login"), "password")
    cluster.create(claim(home, "data-db-0"))  # as a StatefulSet leaves it behind

    outcome = sync(repo, other, code=None)
    assert list(outcome.held) == [store] and "data-db-0" in outcome.held[store]
    sync(repo, release, other)
    assert text_of(cluster.get("Secret", home, "login"), "password") == password

    cluster.delete("PersistentVolumeClaim", home, "data-db-0")
    assert store in sync(repo, other).pruned


def test_a_team_leaves_with_its_baseline_and_a_selector_that_matches_no_team_is_held(repo, cluster):
    teams = [team(cluster.unique("team"), labels={"tier": "web"}) for _ in range(3)]
    repo.settings(specs=["specs", {"path": "baseline", "forEachTeam": {"matchLabels": {"tier": "web"}}}])
    repo.write("baseline/all.yaml", [config_map(None, f"part-{number}", a="1") for number in range(2)])
    sync(anchored(repo), *teams)

    repo.settings(specs=["specs", {"path": "baseline", "forEachTeam": {"matchLabels": {"tier": "wbe"}}}])
    assert len(foreseen(repo, *teams).held) == 6
    assert len(sync(repo, code=1).held) == 6

    repo.settings(specs=["specs", {"path": "baseline", "forEachTeam": {"matchLabels": {"tier": "web"}}}])
    repo.write("baseline/all.yaml", [config_map(None, f"part-{number}", a="1") for number in range(11)])
    sync(repo)
    assert foreseen(repo, *teams[:2]).held == {}
    assert len(sync(repo).pruned) >= 12
