"""The sandbox's controllers and its stand-in for a kubelet, on the real server."""

from ipaddress import ip_address

from tests.support.specs import document


def workload(kind, namespace, image="site:1", **spec):
    pod = {"containers": [{"name": "main", "image": image}]}
    labels = {"app": kind.lower()}
    if kind == "Job":
        return document(
            "batch/v1",
            kind,
            namespace,
            "work",
            spec={"template": {"spec": pod | {"restartPolicy": "Never"}}, **spec},
        )
    template = {"metadata": {"labels": labels}, "spec": pod}
    return document(
        "apps/v1",
        kind,
        namespace,
        "work",
        spec={"selector": {"matchLabels": labels}, "template": template, **spec},
    )


def test_workloads_become_ready_with_addresses_on_loopback(cluster, eventually):
    namespace = cluster.namespace()
    workloads = [
        cluster.apply(workload(kind, namespace, replicas=2)) for kind in ("Deployment", "StatefulSet")
    ]

    eventually(lambda: all(cluster.get(obj)["status"]["readyReplicas"] == 2 for obj in workloads))
    addresses = [ip_address(pod["status"]["podIP"]) for pod in cluster.list("Pod", namespace)]
    assert [address.is_loopback for address in addresses] == [True] * 4


def test_an_unpullable_image_never_becomes_ready(cluster, eventually):
    namespace = cluster.namespace()
    cluster.apply(workload("Deployment", namespace, image="site:unpullable"))

    eventually(lambda: cluster.list("Pod", namespace)[0]["status"]["containerStatuses"])
    assert "ImagePullBackOff" in cluster.kubectl("get", "pods", "-n", namespace).stdout
    assert "readyReplicas" not in cluster.get("Deployment", namespace, "work")["status"]


def test_a_failing_container_crashes_or_fails_its_job(cluster, eventually):
    namespace = cluster.namespace()
    deployment = cluster.apply(workload("Deployment", namespace, image="site:failing"))
    job = cluster.apply(workload("Job", namespace, image="site:failing", backoffLimit=0))

    eventually(lambda: "Failed" in [each["type"] for each in cluster.get(job)["status"]["conditions"]])
    eventually(lambda: "CrashLoopBackOff" in cluster.kubectl("get", "pods", "-n", namespace).stdout)
    assert "readyReplicas" not in cluster.get(deployment)["status"]


def test_a_job_finishes_and_its_ttl_removes_it(cluster, eventually):
    job = cluster.apply(workload("Job", cluster.namespace()))
    eventually(lambda: cluster.get(job)["status"]["completionTime"])

    cluster.patch(job, {"spec": {"ttlSecondsAfterFinished": 0}})
    assert eventually(lambda: cluster.get(job) is None)


def test_pods_made_while_the_stand_in_is_off_turn_ready_once_it_is_back(cluster, eventually):
    namespace = cluster.namespace()
    with cluster.pods_paused():
        deployment = cluster.apply(workload("Deployment", namespace))
        eventually(lambda: cluster.get(deployment)["status"]["replicas"])
        assert cluster.list("Pod", namespace)[0]["status"]["phase"] == "Pending"

    eventually(lambda: cluster.get(deployment)["status"]["readyReplicas"])


def test_an_unused_claim_can_be_deleted(cluster, eventually):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = cluster.apply(document("v1", "PersistentVolumeClaim", cluster.namespace(), "data", spec=spec))
    assert claim["metadata"]["finalizers"] == ["kubernetes.io/pvc-protection"]

    cluster.delete(claim)
    eventually(lambda: cluster.get(claim) is None)
