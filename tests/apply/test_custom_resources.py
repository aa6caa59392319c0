"""Custom resources whose CRD changes its versions, and API servers that create in their own way."""

from gitops_ctl.apply import ownership
from tests.support import plain
from tests.support.plain import actions, live_diff, sync
from tests.support.specs import config_map, document

TEXT = {"type": "string"}


def test_instances_survive_a_version_being_added_changed_and_removed(repo, cluster, eventually):
    ns = cluster.namespace()
    group = f"{ns}.example.com"

    def crd(*versions):
        obj = plain.definition(group, "Widget", versions=versions)
        for each in obj["spec"]["versions"]:
            extra = {"mode": {**TEXT, "default": "safe"}} if each["name"] != "v1" else {}
            spec = {"type": "object", "properties": dict.fromkeys(("a", "b", "theirs"), TEXT) | extra}
            each["schema"] = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
        return obj

    def widget(name, version, **spec):
        return document(f"{group}/{version}", "Widget", ns, name, spec=spec)

    def specs(version):
        items = cluster.request("GET", f"/apis/{group}/{version}/namespaces/{ns}/widgets")["items"]
        return {item["metadata"]["name"]: item["spec"] for item in items}

    names = ("moved", "reset", "pruned")
    repo.write("specs/crd.yaml", crd("v1"))
    repo.write("specs/a.yaml", [widget(name, "v1", a="1", b="1") for name in names])
    sync(repo)
    for name in names:
        cluster.apply(widget(name, "v1", theirs="1"), manager="operator")

    repo.write("specs/crd.yaml", crd("v2", "v1"))
    sync(repo)
    repo.write("specs/a.yaml", [widget(name, "v2", a="2") for name in names])
    assert set(actions(live_diff(repo)).values()) == {"configured"}
    sync(repo)
    wanted = {"a": "2", "theirs": "1", "mode": "safe"}
    assert specs("v2") == dict.fromkeys(names, wanted)

    # Once the version of the operator's entry has gone, any update resets all managedFields.
    repo.write("specs/crd.yaml", crd("v3", "v2", "v1"))
    repo.write("specs/a.yaml", [widget(name, "v3", a="2") for name in names])
    sync(repo)
    for name in names:
        eventually(lambda name=name: cluster.apply(widget(name, "v2", theirs="1"), manager="operator"))
    cluster.patch(crd("v3"), {"status": {"storedVersions": ["v3"]}}, subresource="status")
    repo.write("specs/crd.yaml", crd("v3"))
    sync(repo)

    def is_reset_by_an_update(name):
        change = {"metadata": {"labels": {"at": cluster.unique()}}}
        return "managedFields" not in cluster.patch(widget(name, "v3"), change)["metadata"]

    eventually(lambda: is_reset_by_an_update("reset") and is_reset_by_an_update("pruned"))
    repo.write("specs/a.yaml", widget("moved", "v3", b="3"), widget("reset", "v3", a="3"))
    sync(repo)
    assert specs("v3") == {"moved": {"b": "3", "theirs": "1", "mode": "safe"}, "reset": {**wanted, "a": "3"}}
    assert sync(repo) == {}

    # One commit stops serving the version that the instances were read in, and prunes one of them.
    swapped = crd("v4", "v3")
    swapped["spec"]["versions"][1]["served"] = False
    repo.write("specs/crd.yaml", swapped)
    repo.write("specs/a.yaml", widget("moved", "v4", b="4"))
    sync(repo)
    assert specs("v4") == {"moved": {"b": "4", "theirs": "1", "mode": "safe"}}


def test_a_server_that_refuses_a_resource_version_on_create_gets_a_post(repo, cluster, proxy):
    ns = cluster.namespace()
    proxy.answer(
        500,
        message="field Metadata.ResourceVersion = '1' (field must not be set for a Create request)",
        times=None,
        path="configmaps",
        when=lambda request: b'"resourceVersion":"1"' in request.body,
    )
    cluster.create(config_map(ns, "theirs", a="theirs"))
    repo.write("specs/a.yaml", ours := config_map(ns, "ours", a="1", b="1"), config_map(ns, "theirs", a="1"))
    assert list(actions(sync(repo, code=1)).values()) == ["created", "failed"]
    assert cluster.get("ConfigMap", ns, "theirs")["data"] == {"a": "theirs"}
    assert [each["manager"] for each in ownership.entries(cluster.get(ours))] == [f"gitops-ctl/{repo.name}"]
    repo.write("specs/a.yaml", config_map(ns, "ours", a="1"))
    sync(repo)
    assert cluster.get(ours)["data"] == {"a": "1"}
