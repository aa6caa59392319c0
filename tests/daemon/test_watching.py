"""The daemon acts on what it sees, does nothing else, and tells of both."""

import json
import re
import threading
import time

from tests.support import specs
from tests.support.daemons import (
    NEW_IMAGE,
    Daemon,
    events,
    image,
    is_ready,
    plain_repo,
    platform,
    platform_is_ready,
    ready,
    uid,
)
from tests.support.waiting import eventually


def test_it_is_silent_when_idle_and_a_commit_writes_only_what_it_changes(repo, cluster, proxy):
    namespace = cluster.unique()
    repo.write("specs/all.yaml", objects := platform(namespace))
    repo.commit()
    daemon = Daemon(repo, cluster)
    daemon.synced()
    eventually(lambda: platform_is_ready(cluster, namespace))
    daemon.rests()

    proxy.clear()
    eventually(lambda: proxy.writes(leases=True))
    daemon.rests()
    assert [each for each in proxy.requests if "/leases" not in each.path and not each.watch] == []

    repo.write("README.md", "Nothing to apply.")
    daemon.push()
    started_and_finished = [["gitsyncs", repo.name, "status"]] * 2
    assert [each.path.split("/")[-3:] for each in proxy.writes()] == started_and_finished

    proxy.clear()
    objects[2]["spec"]["image"] = NEW_IMAGE
    repo.write("specs/all.yaml", objects)
    with cluster.pods_paused():
        daemon.push()
        assert ready(cluster.get("Website", namespace, "shop"))["reason"] == "Progressing"
    eventually(lambda: is_ready(cluster.get("Website", namespace, "shop")))
    applies = [each.path for each in proxy.writes() if not each.path.endswith(("/status", "/events"))]
    records = {path for path in applies if "/appstatuses/" in path}
    assert [path.split("/")[-3] for path in records] == [namespace]
    assert [path.split("/")[-2:] for path in applies if path not in records] == [
        ["websites", "shop"],
        ["deployments", "shop"],
    ]

    daemon.rests()
    daemon.process.signal()
    assert daemon.process.wait() == 0
    proxy.clear()
    Daemon(repo, cluster).rests()
    assert proxy.writes() == []


def test_drift_is_reverted_and_shows_in_metrics_logs_and_events(repo, cluster):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    repo.write("specs/site.yaml", specs.website(namespace, "shop"))
    revision, started = repo.commit(), time.time()
    daemon = Daemon(repo, cluster, "--log-format", "json")
    daemon.synced()
    assert daemon.metric("drift_repairs_total") == 0

    cluster.patch(
        "ConfigMap", namespace, "settings", {"data": {"colour": "x", "y": ""}}, manager="kubectl-edit"
    )
    eventually(lambda: settings() == {"colour": "red"})
    containers = {"spec": {"containers": [{"name": "web", "image": NEW_IMAGE}]}}
    cluster.patch("Deployment", namespace, "shop", {"spec": {"template": containers}}, type="strategic")
    eventually(lambda: image(cluster.get("Deployment", namespace, "shop")) == specs.IMAGE)
    before = cluster.get("Service", namespace, "shop")
    cluster.delete(before)
    eventually(lambda: uid(cluster.get(before)) != uid(before))
    daemon.rests()

    assert [daemon.http(path)[0] for path in ("/healthz", "/readyz")] == [200, 200]
    assert daemon.http("/hook", b"", {"X-Gitlab-Token": ""})[0] == 404
    assert daemon.metric("leader") == 1
    assert daemon.metric("drift_repairs_total") == 3
    assert daemon.metric("changes_total", action="created") == 5
    assert daemon.metric("changes_total", action="configured") == 2
    assert daemon.metric("reconciles_total", reconciler="Website") >= 3
    assert daemon.metric("reconcile_duration_seconds_sum", reconciler="Website") > 0
    assert daemon.metric("reconcile_errors_total") == 0
    assert started < daemon.metric("last_success_timestamp_seconds") <= time.time()

    lines = [json.loads(line) for line in daemon.log.splitlines()]
    assert all({"time", "level", "message"} <= line.keys() for line in lines)
    assert [line["revision"] for line in lines if "revision" in line] == [revision]
    repaired = [
        f"ConfigMap/{namespace}/settings",
        f"Deployment/{namespace}/shop",
        f"Service/{namespace}/shop",
    ]
    assert [line["object"] for line in lines if line.get("drift")] == repaired
    assert daemon.process.stdout == ""

    def repairs_told():
        return sorted(each[2] for each in events(cluster, namespace) if each[1] == "DriftRepaired")

    eventually(lambda: repairs_told() == ["ConfigMap/settings", "Website/shop", "Website/shop"])


def test_an_invalid_object_is_tried_once_and_a_hold_and_a_failure_are_counted(repo, cluster, proxy):
    namespace, _ = plain_repo(repo, cluster)
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    repo.write(
        "specs/data.yaml", specs.document("v1", "PersistentVolumeClaim", namespace, "data", spec=claim)
    )
    repo.commit()
    daemon = Daemon(repo, cluster)
    daemon.synced()

    def service(port):
        return specs.document("v1", "Service", namespace, "web", spec={"ports": [{"port": port}]})

    repo.write("specs/web.yaml", service(70000))
    repo.remove("specs/data.yaml")
    daemon.reports("Failed", repo.commit())
    last_success = daemon.metric("last_success_timestamp_seconds")
    for number in range(3):
        repo.write("specs/settings.yaml", specs.config_map(namespace, "settings", number=str(number)))
        daemon.reports("Failed", repo.commit())
    assert sum(each.path.endswith("/services/web") for each in proxy.writes()) == 1
    assert daemon.metric("reconcile_errors_total", reconciler="document") == 1
    assert (daemon.metric("failed_objects"), daemon.metric("held_deletions")) == (1, 1)
    assert daemon.metric("last_success_timestamp_seconds") == last_success
    assert daemon.http("/readyz")[0] == 200  # or one team's mistake would take /hook out of the Service

    failure = ("Warning", "Failed", f"GitSync/{repo.name}")
    eventually(lambda: [each[:3] for each in events(cluster, "default")].count(failure) == 1)
    eventually(lambda: [each[1] for each in events(cluster, namespace)].count("Held") == 1)
    assert len(re.findall(rf"error +failed Service/{namespace}/web: specs/web.yaml", daemon.log)) == 1
    line = r"\d{4}-\d\d-\d\dT[\d:.]{12}Z (info|warning|error) +\S.*"
    assert all(re.fullmatch(line, each) for each in daemon.log.splitlines())

    repo.write("specs/web.yaml", service(80))
    daemon.reports("Held", repo.commit())
    eventually(lambda: daemon.metric("failed_objects") == 0)


def test_a_large_commit_floods_no_events_and_crowds_out_no_failure(repo, cluster, proxy):
    namespace, _ = plain_repo(repo, cluster)
    repo.write("specs/many.yaml", [specs.config_map(namespace, f"map-{n}") for n in range(100)])
    repo.write("specs/web.yaml", specs.document("v1", "Service", namespace, "web", spec={"ports": []}))
    repo.write("specs/site.yaml", specs.website(namespace, "shop"))
    proxy.answer(403, method="PATCH", path="/deployments/", times=None)
    gate = threading.Event()
    proxy.hook(lambda _: gate.wait(30), method="PATCH", path="/configmaps/map-0")
    repo.commit()
    daemon = Daemon(repo, cluster)
    eventually(lambda: daemon.metric("queue_depth") > 0)
    gate.set()

    daemon.reports("Failed")
    eventually(lambda: ("Warning", "Failed", "Website/shop") in [e[:3] for e in events(cluster, namespace)])
    assert 15 <= sum(each[1] == "Created" for each in events(cluster, namespace)) < 30


def test_a_change_that_crosses_our_own_write_is_not_lost(repo, cluster, proxy):
    namespace, _ = plain_repo(repo, cluster)
    daemon = Daemon(repo, cluster)
    daemon.synced()
    target = specs.target(namespace, "eu")

    def edit_first(_):
        """The answer to our status write is then the first news of the edit."""
        proxy.pause_watches()
        cluster.patch(target, {"spec": {"nameSuffix": "-eu"}})

    proxy.hook(edit_first, path="/targets/eu/status")
    cluster.create(target)
    eventually(lambda: "status" in cluster.get(target) and daemon.metric("queue_depth") == 0)
    proxy.resume_watches()
    eventually(lambda: is_ready(cluster.get(target)))


def test_a_report_that_could_not_be_written_is_not_held_against_the_commit(repo, cluster, proxy):
    plain_repo(repo, cluster)
    daemon = Daemon(repo, cluster)
    daemon.synced()
    proxy.answer(403, path="/gitsyncs/.*/status", when=lambda request: b"attemptedRevision" in request.body)
    assert daemon.push()["errors"] == []
    assert daemon.metric("reconcile_errors_total", reconciler="report") == 1
