"""A Website's `migrate`, and what its condition says of its pods."""

import pytest

from tests.support.daemons import Daemon
from tests.support.pruning import anchored, condition, deployment, sync
from tests.support.specs import document, website
from tests.support.waiting import eventually

WAIT = ["--wait", "--timeout", "60"]


class Site:
    def __init__(self, cluster):
        self.cluster, self.namespace = cluster, cluster.namespace()

    def spec(self, version, command="migrate", **more):
        migrate = {"command": [command], "retries": 0}
        return website(
            self.namespace, "shop", image=f"registry.example.com/shop:{version}", migrate=migrate, **more
        )

    def get(self, kind="Website"):
        return self.cluster.get(kind, self.namespace, "shop")

    def running(self):
        return self.get("Deployment")["spec"]["template"]["spec"]["containers"][0]["image"].rpartition(":")[2]

    def jobs(self):
        return {job["metadata"]["uid"]: job for job in self.cluster.list("Job", self.namespace)}

    def until(self, reason, words=""):
        def says():
            ready = condition(site := self.get(), "Ready")
            is_current = ready["observedGeneration"] == site["metadata"]["generation"]
            return is_current and ready["reason"] == reason and words in ready["message"]

        eventually(says)


@pytest.fixture
def site(cluster):
    return Site(cluster)


def test_a_deployment_changes_only_after_its_migration_which_runs_once_for_each_image(repo, cluster, site):
    sync(repo, site.spec(1))
    first = site.jobs().keys()
    sync(repo, site.spec(1, env=[{"name": "A", "value": "b"}]))
    assert site.jobs().keys() == first and len(first) == 1

    broken = site.spec(2, "failing", expose={"host": "shop.example.com"})
    failed = sync(repo, broken, code=1).failed[f"Website/{site.namespace}/shop"]
    assert "the migration failed: Error: container web exited with 1; see kubectl logs" in failed
    assert (site.running(), site.get("Ingress")) == ("1", None)
    second = site.jobs().keys()
    sync(repo, code=1)
    assert site.jobs().keys() == second != first

    repo.write("specs/all.yaml", site.spec(2))
    planned = repo.run("diff", "--live").stdout
    assert "shop-migrate-" in planned and "shop:2" in planned and "Deployment" in planned
    sync(repo, flags=WAIT)
    assert site.running() == "2"

    outcome = sync(repo, site.spec(1))
    assert (site.running(), outcome.created, site.jobs()) == ("1", {}, {})


def test_a_site_made_by_hand_migrates_and_says_what_its_pods_lack(repo, cluster, site):
    anchored(repo).commit()
    repo.start("sync", "--interval", "0.1")
    eventually(lambda: cluster.get("GitSync", repo.name))
    cluster.apply(site.spec("unpullable"))
    site.until("DependencyNotReady", "ImagePullBackOff")
    assert site.get("Deployment") is None

    cluster.apply(site.spec(1, "failing"))
    site.until("MigrationFailed")
    [(failed, job)] = site.jobs().items()
    cluster.delete(job, propagation="Background")
    [again] = eventually(lambda: site.jobs().keys() - {failed})
    site.until("MigrationFailed")
    cluster.apply(site.spec(1, "failing", env=[{"name": "FIX"}]))
    eventually(lambda: site.jobs().keys() - {again})

    cluster.apply(site.spec(1, command="migrate", args=["failing"]))
    site.until("Progressing", "CrashLoopBackOff")
    cluster.delete(*site.jobs().values(), propagation="Background")
    cluster.apply(site.spec(1))
    site.until("DeploymentReady")
    assert site.jobs() == {}

    # The old version is still looked after while a migration has failed.
    cluster.apply(site.spec(2, "failing"))
    site.until("MigrationFailed")
    before = site.get("Deployment")["spec"]
    cluster.delete(site.get("Service"))
    cluster.patch(site.get("Deployment"), {"spec": {"replicas": 0}}, manager="kubectl-patch")
    eventually(lambda: site.get("Service") and site.get("Deployment")["spec"] == before)
    cluster.delete(site.get("Deployment"))
    eventually(lambda: site.get("Deployment")["spec"] == before)
    cluster.apply(site.spec(2))
    site.until("DeploymentReady")
    assert site.running() == "2"


def test_a_running_migration_is_not_interrupted_by_the_next(repo, cluster, site):
    with cluster.pods_paused():
        sync(repo, site.spec(1), flags=["--wait", "--timeout", "0.1"], code=1)
        [pod] = eventually(lambda: cluster.list("Pod", site.namespace))
        running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        cluster.patch(pod, {"status": running}, subresource="status")
        [first] = eventually(lambda: [each for each, job in site.jobs().items() if job["status"]["ready"]])
        sync(repo, site.spec(2), flags=["--wait", "--timeout", "0.1"], code=1)
        site.until("DependencyNotReady", "the earlier migration")
        assert list(site.jobs()) == [first]
    cluster.patch(pod, {"status": {"phase": "Succeeded", "conditions": []}}, subresource="status")
    sync(repo, flags=WAIT)
    assert (site.running(), len(site.get()["status"]["migrations"])) == ("2", 2)


def test_no_migration_runs_for_a_deployment_of_someone_elses(repo, cluster, site):
    cluster.create(deployment(site.namespace, "shop"))
    assert "did not make it" in sync(repo, site.spec(1), code=1).failed[f"Website/{site.namespace}/shop"]
    assert site.jobs() == {}


def test_a_site_names_a_pod_that_has_no_node_or_ran_out_of_memory(repo, cluster, site):
    unschedulable = {
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": "no cpu",
    }
    killed = {"terminated": {"reason": "OOMKilled", "exitCode": 137}}
    container = {
        "name": "web",
        "image": "a",
        "imageID": "",
        "ready": False,
        "restartCount": 1,
        "state": killed,
    }
    with cluster.pods_paused():
        sync(repo, website(site.namespace, "shop"))
        [pod] = eventually(lambda: cluster.list("Pod", site.namespace))
        for status, cause in [
            ({"conditions": [unschedulable]}, "Unschedulable: no cpu"),
            ({"conditions": [], "containerStatuses": [container]}, "exited with 137 (OOMKilled)"),
        ]:
            cluster.patch(pod, {"status": status}, subresource="status")
            sync(repo)
            assert cause in condition(site.get(), "Ready")["message"]


def test_an_edit_made_while_a_site_was_suspended_is_undone_during_its_migration(repo, cluster, site):
    anchored(repo).commit()
    Daemon(repo, cluster).synced()
    cluster.apply(site.spec(1))
    site.until("DeploymentReady")
    name = f"Website/{site.namespace}/shop"
    assert repo.run("suspend", name, "--reason", "incident").returncode == 0
    eventually(lambda: condition(site.get(), "Suspended"))
    cluster.kubectl("set", "image", "-n", site.namespace, "deployment/shop", "web=example.com/shop:hotfix")
    cluster.apply(site.spec(2, "failing"))
    site.until("Suspended")
    assert repo.run("resume", name).returncode == 0
    site.until("MigrationFailed")
    eventually(lambda: site.running() == "1")


def test_a_site_says_why_the_pod_of_its_migration_is_refused(repo, cluster, site):
    quota = document("v1", "ResourceQuota", site.namespace, "none", spec={"hard": {"pods": "0"}})
    cluster.create(quota)
    eventually(lambda: cluster.get(quota).get("status", {}).get("hard"))
    repo.write("specs/all.yaml", site.spec(1))
    repo.commit()
    repo.start("sync")
    site.until("DependencyNotReady", "exceeded quota")
