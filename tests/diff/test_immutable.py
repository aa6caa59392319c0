"""The offline list of immutable fields agrees with a real API server."""

from copy import deepcopy

import pytest

from gitops_ctl.diff.immutable import immutable_changes
from gitops_ctl.model.identity import Key
from tests.support.cluster import ApiFailure
from tests.support.specs import document

POD = {"metadata": {"labels": {"a": "1", "b": "2"}}, "spec": {"containers": [{"name": "a", "image": "a:1"}]}}
WORKLOAD = {"spec": {"selector": {"matchLabels": {"a": "1"}}, "template": POD}}
JOB = {
    "spec": {
        "suspend": True,
        "completions": 1,
        "template": {"spec": POD["spec"] | {"restartPolicy": "Never"}},
    }
}
CLAIM = {
    "accessModes": ["ReadWriteOnce"],
    "storageClassName": "a",
    "resources": {"requests": {"storage": "1Gi"}},
}
RBAC = "rbac.authorization.k8s.io"
SELECTOR = ("spec.selector", {"matchLabels": {"b": "2"}})

# Each kind: whether it is namespaced, a valid body, and edits, both refused and accepted.
CASES = {
    ("apps/v1", "Deployment"): (True, WORKLOAD, [SELECTOR, ("spec.replicas", 0)]),
    ("apps/v1", "DaemonSet"): (True, WORKLOAD, [SELECTOR]),
    ("apps/v1", "StatefulSet"): (
        True,
        WORKLOAD,
        [
            SELECTOR,
            ("spec.serviceName", "b"),
            ("spec.podManagementPolicy", "Parallel"),
            ("spec.volumeClaimTemplates", [{"metadata": {"name": "a"}, "spec": CLAIM}]),
            ("spec.podManagementPolicy", "OrderedReady"),
        ],
    ),
    ("batch/v1", "Job"): (
        True,
        JOB,
        [
            ("spec.template.spec.restartPolicy", "OnFailure"),
            ("spec.completionMode", "Indexed"),
            ("spec.backoffLimit", 1),
        ],
    ),
    ("v1", "Service"): (
        True,
        {"spec": {"ports": [{"port": 80}]}},
        [("spec.clusterIP", "None"), ("spec.type", "ClusterIP")],
    ),
    ("v1", "PersistentVolumeClaim"): (
        True,
        {"spec": CLAIM},
        [
            SELECTOR,
            ("spec.accessModes", ["ReadWriteMany"]),
            ("spec.storageClassName", "b"),
            ("spec.volumeMode", "Block"),
            ("spec.volumeMode", "Filesystem"),
            ("spec.volumeName", "first"),
        ],
    ),
    ("v1", "ResourceQuota"): (True, {"spec": {"hard": {"pods": "9"}}}, [("spec.scopes", ["BestEffort"])]),
    ("v1", "Secret"): (True, {}, [("type", "example.com/other"), ("type", "Opaque"), ("immutable", True)]),
    ("v1", "ConfigMap"): (True, {"immutable": True}, [("data", {"a": "1"}), ("immutable", False)]),
    (f"{RBAC}/v1", "RoleBinding"): (
        True,
        {"roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}},
        [("roleRef.name", "edit"), ("roleRef.kind", "Role")],
    ),
    ("storage.k8s.io/v1", "StorageClass"): (
        False,
        {"provisioner": "example.com/a"},
        [
            ("provisioner", "example.com/b"),
            ("parameters", {"a": "1"}),
            ("reclaimPolicy", "Retain"),
            ("volumeBindingMode", "WaitForFirstConsumer"),
            ("allowVolumeExpansion", True),
        ],
    ),
    ("scheduling.k8s.io/v1", "PriorityClass"): (
        False,
        {"value": 1},
        [("value", 2), ("preemptionPolicy", "Never")],
    ),
}


@pytest.mark.parametrize(("api_version", "kind"), CASES)
def test_an_edit_is_called_immutable_exactly_when_the_server_refuses_it(cluster, api_version, kind):
    namespaced, body, edits = CASES[api_version, kind]
    before = document(
        api_version, kind, cluster.namespace() if namespaced else None, cluster.unique("a"), **body
    )
    cluster.apply(before)
    for name, value in edits:
        parent = after = deepcopy(before)
        *path, last = name.split(".")
        for step in path:
            parent = parent[step]
        parent[last] = value
        try:
            cluster.apply(after)
            refused = False
        except ApiFailure as failure:
            refused = failure.status == 422
        assert any(immutable_changes(Key.of(before), before, after)) is refused, (name, value)
    cluster.delete(kind, *filter(None, Key.of(before)[2:]))
