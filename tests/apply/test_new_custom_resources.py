"""A custom resource is not ready before its operator has written what its CRD promises."""

import pytest

from gitops_ctl.apply.health import health, promised_by
from tests.support import plain
from tests.support.pruning import sync
from tests.support.specs import config_map, document

ANY = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
CONDITIONS = {"type": "object", "properties": {"conditions": {"type": "array", "items": ANY}}}
COLUMN = {"name": "Ready", "type": "string", "jsonPath": '.status.conditions[?(@.type=="Ready")].status'}


def definition(group, status, **version):
    crd = plain.definition(group, "Database")
    crd["spec"]["versions"][0] |= version
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"] = status
    return crd


def having(name):
    return {"status": {"conditions": [{"type": name, "status": "True"}]}}


@pytest.mark.parametrize(
    ("status", "version", "promised"),
    [
        (CONDITIONS, {}, "status"),
        (ANY, {"additionalPrinterColumns": [COLUMN]}, "Ready"),
        (CONDITIONS, {"subresources": {}}, None),
        (CONDITIONS | ANY, {}, None),
        ({"type": "object", "properties": {"bindings": ANY}}, {}, None),
    ],
)
def test_what_a_crd_promises(status, version, promised):
    assert promised_by(definition("example.com", status, **version)["spec"]["versions"][0]) == promised


def test_an_observed_generation_below_zero_is_not_ready():
    obj = document("example.com/v1", "Database", "shop", "a", status={"observedGeneration": -1})
    obj["metadata"]["generation"] = 1
    assert not health(obj).ready


@pytest.mark.parametrize(
    ("columns", "too_little", "enough"),
    [
        ([], {}, having("Synced")),
        ([COLUMN], having("Synced"), having("Ready")),
        ([COLUMN], {}, {"status": {}}),
    ],
)
def test_dependents_wait_for_the_operator(repo, cluster, proxy, columns, too_little, enough):
    home, group = cluster.namespace(), f"{cluster.unique('db')}.example.com"
    cluster.apply(definition(group, CONDITIONS, additionalPrinterColumns=columns))
    database, client = document(f"{group}/v1", "Database", home, "main", spec={}), config_map(home, "client")
    client["metadata"]["annotations"] = {"gitops-ctl.dev/depends-on": "Database/main"}
    briefly = ["--wait", "--timeout", "0.3"]

    outcome = sync(repo, database, client, flags=briefly, code=1)
    assert "has not written a status" in outcome.failed[f"Database/{home}/main"]
    assert "has not written a status" in repo.run("status", "-n", home).output
    cluster.patch(database, too_little, subresource="status")
    sync(repo, flags=briefly, code=1)
    assert not cluster.get(client)

    cluster.patch(database, enough, subresource="status")
    assert list(sync(repo, flags=["--wait"]).created) == [f"ConfigMap/{home}/client"]
    repo.write("specs/all.yaml", cluster.get(database), client)  # as `kubectl get -o yaml` prints it
    proxy.clear()
    assert sync(repo).report["changes"] == []
    assert not [seen for seen in proxy.requests if seen.path.endswith(f"/databases.{group}")]
