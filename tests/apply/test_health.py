"""Health, from an object's status."""

import pytest

from gitops_ctl.apply.health import STORAGE_CLASS, health
from tests.support import plain
from tests.support.specs import IMAGE, document

ROLLED = {"replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2}
DAEMONS = {"desiredNumberScheduled": 3, "updatedNumberScheduled": 3, "numberAvailable": 3}
CUSTOM = "example.com/v1/Widget"
GATEWAY, ROUTE = "gateway.networking.k8s.io/v1/Gateway", "gateway.networking.k8s.io/v1/HTTPRoute"
ATTACHED = {"parentRefs": [{"name": "edge"}]}


def having(name, status="True", **more):
    return {"conditions": [{"type": name, "status": status, **more}]}


def all_of(**statuses):
    return {"conditions": [{"type": name, "status": status} for name, status in statuses.items()]}


def under(gateway, status):
    return {"parents": [{"parentRef": {"name": gateway, "kind": "Gateway"}, **status}]}


@pytest.mark.parametrize(
    ("kind", "spec", "status", "verdict"),
    [
        ("apps/v1/Deployment", {}, ROLLED, "ready"),
        ("apps/v1/Deployment", {"replicas": 0}, {}, "ready"),
        ("apps/v1/Deployment", {}, {**ROLLED, "observedGeneration": 1}, "waiting"),
        ("apps/v1/Deployment", {}, {**ROLLED, "replicas": 3}, "waiting"),
        ("apps/v1/Deployment", {}, having("ReplicaFailure"), "waiting"),
        (
            "apps/v1/Deployment",
            {},
            having("Progressing", "False", reason="ProgressDeadlineExceeded"),
            "stalled",
        ),
        ("apps/v1/Deployment", {"paused": True}, {**ROLLED, "updatedReplicas": 0}, "stalled"),
        ("apps/v1/StatefulSet", {}, {**ROLLED, "updatedReplicas": 1}, "waiting"),
        (
            "apps/v1/StatefulSet",
            {"updateStrategy": {"rollingUpdate": {"partition": 1}}},
            {**ROLLED, "updatedReplicas": 1},
            "ready",
        ),
        ("apps/v1/StatefulSet", {"updateStrategy": {"type": "OnDelete"}}, {"readyReplicas": 2}, "ready"),
        ("apps/v1/DaemonSet", {}, DAEMONS, "ready"),
        ("apps/v1/DaemonSet", {}, {**DAEMONS, "updatedNumberScheduled": 2}, "waiting"),
        ("v1/ReplicationController", {}, {"readyReplicas": 1}, "waiting"),
        ("batch/v1/Job", {}, {}, "waiting"),
        ("batch/v1/Job", {}, having("Complete"), "ready"),
        ("batch/v1/Job", {}, having("Failed"), "stalled"),
        ("batch/v1/Job", {"suspend": True}, {}, "ready"),
        ("v1/Pod", {}, {"phase": "Running"}, "waiting"),
        ("v1/Pod", {}, {"phase": "Succeeded"}, "ready"),
        ("v1/PersistentVolumeClaim", {}, {"phase": "Pending"}, "waiting"),
        ("v1/Service", {"type": "LoadBalancer"}, {"loadBalancer": {}}, "waiting"),
        ("apiregistration.k8s.io/v1/APIService", {}, having("Available", "False"), "waiting"),
        ("web.example.com/v1alpha1/Website", {}, {}, "waiting"),
        (GATEWAY, {}, {}, "waiting"),
        (GATEWAY, {}, all_of(Accepted="True", Programmed="False"), "waiting"),
        (GATEWAY, {}, all_of(Accepted="True", Programmed="True"), "ready"),
        (ROUTE, ATTACHED, {}, "waiting"),
        (ROUTE, ATTACHED, under("edge", having("Accepted")), "ready"),
        (ROUTE, ATTACHED, under("former", having("Accepted")), "waiting"),
        (ROUTE, ATTACHED, under("edge", having("Accepted", "False")), "waiting"),
        (ROUTE, ATTACHED, under("edge", having("Accepted", observedGeneration=1)), "waiting"),
        (ROUTE, ATTACHED, under("edge", all_of(Accepted="True", ResolvedRefs="False")), "waiting"),
        (CUSTOM, {}, having("Reconciling"), "waiting"),
        (CUSTOM, {}, all_of(Ready="True", Reconciling="True"), "waiting"),
        (CUSTOM, {}, all_of(Ready="True", Reconciling="False"), "ready"),
        (CUSTOM, {}, having("Accepted", "False"), "waiting"),
        (CUSTOM, {}, {}, "ready"),
        (CUSTOM, {}, {"conditions": "none"}, "ready"),
        (CUSTOM, {}, having("Ready", "Unknown"), "waiting"),
        (CUSTOM, {}, having("Stalled"), "stalled"),
        (CUSTOM, {}, {**having("Ready"), "observedGeneration": 1}, "waiting"),
        (CUSTOM, {}, {**having("Ready"), "observedGeneration": "2"}, "ready"),
    ],
)
def test_health(kind, spec, status, verdict):
    api_version, _, kind = kind.rpartition("/")
    obj = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "generation": 2}}
    found = health({**obj, "spec": {"replicas": 2, **spec}, "status": {"observedGeneration": 2, **status}})
    assert ("ready" if found.ready else "stalled" if found.stalled else "waiting") == verdict


@pytest.mark.parametrize(("written", "stalled"), [("10:00:09Z", True), ("10:00:10Z", False)])
def test_a_deadline_that_passed_before_a_rollback_does_not_stall_it(written, stalled):
    entries = [
        {"time": written, "fieldsV1": {"f:spec": {"f:template": {"f:spec": {}}}}},
        {"time": "10:00:11Z", "fieldsV1": {"f:status": {}}},
    ]
    passed = having("Progressing", "False", reason="ProgressDeadlineExceeded", lastUpdateTime="10:00:10Z")
    obj = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a", "managedFields": entries}}
    found = health({**obj, "spec": {"replicas": 2}, "status": {**ROLLED, "replicas": 3, **passed}})
    assert (found.ready, found.stalled) == (False, stalled)


@pytest.mark.parametrize(
    ("mode", "annotations", "ready"),
    [
        ("WaitForFirstConsumer", {}, True),
        ("WaitForFirstConsumer", {"volume.kubernetes.io/selected-node": "a"}, False),
        ("Immediate", {}, False),
        (None, {}, False),
    ],
)
def test_a_claim_that_waits_for_its_first_consumer_is_ready(mode, annotations, ready):
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": {"storageClassName": "late"}}
    classes = {STORAGE_CLASS.key("", "late"): {"volumeBindingMode": mode}} if mode else {}
    assert health({**claim, "metadata": {"name": "a", "annotations": annotations}}, classes).ready == ready


def test_an_object_that_is_being_deleted_names_what_holds_it():
    metadata = {"name": "a", "deletionTimestamp": "now", "finalizers": ["example.com/slow"]}
    found = health({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    assert found == (False, "being deleted, held by example.com/slow", False)


def test_wait_accepts_a_rollback_and_a_claim_that_binds_late(repo, cluster):
    ns = cluster.namespace()
    late = {"provisioner": "example.com/disk", "volumeBindingMode": "WaitForFirstConsumer"}
    size = {"requests": {"storage": "1Gi"}}
    claim = {"storageClassName": ns, "accessModes": ["ReadWriteOnce"], "resources": size}
    repo.write(
        "specs/storage.yaml",
        document("storage.k8s.io/v1", "StorageClass", None, ns, **late),
        document("v1", "PersistentVolumeClaim", ns, "backups", spec=claim),
    )

    def deploy(image, deadline, code, **annotations):
        web = plain.deployment(ns, "web", {"image": image}, annotations, progressDeadlineSeconds=deadline)
        repo.write("specs/web.yaml", web)
        return plain.sync(repo, "--wait", "--timeout", "30", code=code)[f"Deployment/{ns}/web"]

    deploy(IMAGE, 600, code=0)
    for note in ("first", "a write that starts no rollout"):
        assert deploy("registry.example.com/unpullable:1", 1, code=1, note=note)["detail"].startswith(
            "stalled"
        )
    deploy(IMAGE, 600, code=0)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ({"replicas": 1, "readyReplicas": 1, "updatedReplicas": 1}, "the next pod has not been created"),
        ({"replicas": 2, "readyReplicas": 1, "updatedReplicas": 1}, "1 on the current template"),
    ],
)
def test_a_stateful_set_says_where_it_is_stuck(status, words):
    obj = document("apps/v1", "StatefulSet", "shop", "db", spec={"replicas": 2}, status=status)
    assert words in health(obj).message


def test_wait_lasts_until_a_gateway_is_programmed_and_a_custom_resource_is_reconciled(
    repo, cluster, eventually
):
    ns = cluster.namespace()
    gateways = plain.definition("gateway.networking.k8s.io", "Gateway")
    gateways["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, for a test"}
    gateway = document("gateway.networking.k8s.io/v1", "Gateway", ns, "edge", spec={})
    widget = document(f"{ns}.example.com/v1", "Widget", ns, "one", spec={})
    repo.write("specs/all.yaml", gateways, plain.definition(f"{ns}.example.com", "Widget"), gateway, widget)

    def failed(programmed, reconciling, code):
        cluster.patch(
            gateway, {"status": all_of(Accepted="True", Programmed=programmed)}, subresource="status"
        )
        cluster.patch(widget, {"status": all_of(Ready="True", Reconciling=reconciling)}, subresource="status")
        return set(plain.sync(repo, "--wait", "--timeout", "0.1", code=code))

    try:
        plain.sync(repo)
        assert failed("False", "True", code=1) == {f"Gateway/{ns}/edge", f"Widget/{ns}/one"}
        assert failed("True", "False", code=0) == set()
    finally:
        cluster.delete(gateways)
        eventually(lambda: cluster.get(gateways) is None)
