"""Deleting our CRDs, the GitSync or a whole namespace behind the daemon's back."""

from functools import partial

import pytest

from gitops_ctl.api.crd import REVISION, REVISION_ANNOTATION, crd
from gitops_ctl.api.kinds import KINDS
from tests.support import specs
from tests.support.daemons import Daemon, plain_repo, platform, platform_is_ready, uid, workloads
from tests.support.waiting import eventually

CRD = "CustomResourceDefinition"
AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
BY_NAME = {kind.kind: kind for kind in KINDS.values()}


def commit_platform(repo, cluster):
    namespace = cluster.unique()
    repo.write("specs/all.yaml", platform(namespace))
    repo.commit()
    return namespace


def owners_are_real(cluster, namespace):
    """The garbage collector is slow to learn of CRDs, so a dangling reference would show only later."""
    for kind in ("Deployment", "Service", "ResourceQuota", "RoleBinding"):
        for child in cluster.list(kind, namespace):
            [owner] = child["metadata"]["ownerReferences"]
            where = [namespace] if owner["kind"] == "Website" else []
            assert uid(cluster.get(owner["kind"], *where, owner["name"])) == owner["uid"]
    return True


def is_whole_again(cluster, namespace, crds):
    assert all(uid(cluster.get(old)) != uid(old) for old in crds)
    return platform_is_ready(cluster, namespace) and owners_are_real(cluster, namespace)


def delete_crds(cluster, kinds):
    crds = [cluster.get(CRD, BY_NAME[kind].crd_name) for kind in kinds]
    for each in crds:
        cluster.delete(each)
    return crds


def test_workloads_survive_the_deletion_of_each_crd(repo, cluster):
    namespace = commit_platform(repo, cluster)
    daemon = Daemon(repo, cluster)
    daemon.synced()
    before = workloads(cluster, namespace)
    for kind in BY_NAME:
        crds = delete_crds(cluster, [kind])
        eventually(partial(is_whole_again, cluster, namespace, crds))
        daemon.synced()
        assert workloads(cluster, namespace) == before, kind


@pytest.mark.parametrize(
    "kinds",
    [
        ["Website", "Target", "TeamNamespace"],
        ["ReleaseBinding", "GitSync"],
        ["Profile", "Release"],
        list(BY_NAME),
    ],
    ids="+".join,
)
def test_workloads_survive_deleted_crds_with_only_later_passes(repo, cluster, kinds):
    namespace = commit_platform(repo, cluster)
    assert repo.run("sync", "--once").returncode == 0
    before = workloads(cluster, namespace)
    crds = delete_crds(cluster, kinds)

    # The server looks only every five seconds whether a CRD may go, and a pass does not wait that long.
    eventually(lambda: repo.run("sync", "--once", "--wait").returncode == 0, timeout=60)
    assert is_whole_again(cluster, namespace, crds)
    assert workloads(cluster, namespace) == before


def test_a_deleted_record_is_written_again_and_pruning_goes_on(repo, cluster):
    namespace, _ = plain_repo(repo, cluster)
    daemon = Daemon(repo, cluster)
    repo.write("specs/robot.yaml", robot := specs.document("v1", "ServiceAccount", namespace, "robot"))
    kinds = daemon.push()["kinds"]
    before = cluster.get(robot)

    cluster.delete("GitSync", repo.name)
    assert daemon.synced()["kinds"] == kinds
    assert cluster.get(robot) == before
    repo.remove("specs/robot.yaml")
    daemon.push()
    assert cluster.get(robot) is None


def test_a_deleted_namespace_goes_even_if_the_hook_fails_and_comes_back_as_git_declares(repo, cluster):
    namespaces = hook_passes, hook_fails = cluster.unique(), cluster.unique()
    repo.write("specs/all.yaml", *map(platform, namespaces))
    daemon = Daemon(repo, cluster, "--ref", repo.commit(), "--cleanup-hook", f"grep -q {hook_passes}")
    daemon.synced()
    before = {namespace: workloads(cluster, namespace) for namespace in namespaces}
    for namespace in namespaces:
        cluster.create(specs.website(namespace, "by-hand"))
        eventually(partial(cluster.get, "Service", namespace, "by-hand"))
        cluster.delete("Namespace", namespace)

    def is_new(namespace):
        return uid(cluster.get("Namespace", namespace)) not in before[namespace].values()

    for namespace in namespaces:
        eventually(partial(is_new, namespace), timeout=90)
        eventually(partial(platform_is_ready, cluster, namespace))
        assert workloads(cluster, namespace).keys() == before[namespace].keys()
    daemon.synced()
    assert f"Website/{hook_fails}/shop goes with its namespace" in daemon.log
    assert f"Website/{hook_passes}/shop goes with its namespace" not in daemon.log


@pytest.fixture
def put_target_crd(cluster):
    """Replaces our CRD by one with these annotations, until the test ends."""
    body = crd(BY_NAME["Target"])

    def remove():
        if cluster.get(body):
            cluster.delete(body)
        eventually(lambda: cluster.get(body) is None)

    def put(annotations):
        remove()
        body["metadata"] = {"name": body["metadata"]["name"], "annotations": annotations}
        body["spec"]["names"]["shortNames"] = ["theirs"]
        cluster.create(body, manager="kubectl-create")
        eventually(lambda: "theirs" in str(cluster.request("GET", "/apis", accept=AGGREGATED)))
        return cluster.get(body)

    yield put
    remove()


def test_an_older_crd_is_upgraded_a_newer_one_kept_and_a_foreign_one_left_alone(
    repo, cluster, put_target_crd
):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    repo.write("specs/target.yaml", target := specs.target(namespace, "eu"))
    repo.commit()

    foreign = put_target_crd({})
    result = repo.run("sync", "--once")
    assert result.returncode == 1
    assert "something other than gitops-ctl provides" in result.output
    assert (cluster.get(foreign), cluster.get(target), settings()) == (foreign, None, {"colour": "red"})

    def set_revision(number):
        patch = {"metadata": {"annotations": {REVISION_ANNOTATION: str(number)}}}
        return cluster.patch(foreign, patch, manager="kubectl-annotate")

    newer = set_revision(REVISION + 1)
    assert repo.run("sync", "--once").returncode == 0
    assert cluster.get(newer) == newer

    older = set_revision(REVISION - 1)
    assert repo.run("sync", "--once").returncode == 0
    upgraded = cluster.get(older)
    assert upgraded["metadata"]["annotations"][REVISION_ANNOTATION] == str(REVISION)
    assert "shortNames" not in upgraded["spec"]["names"]
    assert cluster.get(target)


def test_an_upgrade_does_not_land_on_a_newer_crd_that_came_meanwhile(repo, cluster, proxy, put_target_crd):
    plain_repo(repo, cluster)
    older = put_target_crd({REVISION_ANNOTATION: str(REVISION - 1)})
    cluster.patch(older, {"metadata": {"managedFields": [{}]}})
    newer = {"metadata": {"annotations": {REVISION_ANNOTATION: str(REVISION + 1)}}}
    race = proxy.hook(lambda _: cluster.patch(older, newer), write=True, path="definitions/targets")

    assert repo.run("sync", "--once").returncode == 0
    assert race.hits == 1
    assert cluster.get(older)["metadata"]["annotations"] == newer["metadata"]["annotations"]
