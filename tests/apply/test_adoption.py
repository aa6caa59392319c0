"""Moving in: taking over what kubectl, Helm and others made."""

import json
import re
import subprocess

import pytest

from gitops_ctl.diff.fields import differences
from tests.support import plain
from tests.support.plain import actions, container_of, live_diff, sync, written
from tests.support.specs import IMAGE, config_map, team, website

ADOPT = {"gitops-ctl.dev/adopt": "true"}
OLD = {
    "name": "app",
    "env": [{"name": "OLD", "value": "1"}],
    "ports": [{"name": "http", "containerPort": 8080}],
    "livenessProbe": {"httpGet": {"port": 8080}},
}


def with_kubectl(*verb):
    def install(cluster, objects, folder):
        cluster.kubectl(*verb, "-f", "-", input={"apiVersion": "v1", "kind": "List", "items": objects})

    return install


def with_helm(*flags):
    def install(cluster, objects, folder):
        (folder / "templates").mkdir(parents=True)
        (folder / "Chart.yaml").write_text("{apiVersion: v2, name: old, version: 1.0.0}")
        (folder / "templates/all.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
        where = ["--kubeconfig", cluster.kubeconfig, "--namespace", objects[0]["metadata"]["namespace"]]
        subprocess.run(["helm", "install", "old", folder, *where, *flags], check=True, capture_output=True)

    return install


def as_manager(manager):
    return lambda cluster, objects, folder: [cluster.apply(obj, manager) for obj in objects]


INSTALLERS = {
    "client-side": with_kubectl("apply"),
    "server-side": with_kubectl("apply", "--server-side"),
    "helm": with_helm(),
    "helm-client-side": with_helm("--server-side=false"),
    "flux": as_manager("kustomize-controller"),
    "argo": as_manager("argocd-controller"),
}


@pytest.mark.parametrize("installer", INSTALLERS)
def test_adoption_keeps_uids_drops_old_fields_and_does_what_the_diff_showed(
    repo, cluster, proxy, tools, tmp_path, installer
):
    ns = cluster.namespace()
    old = [
        plain.deployment(ns, "site", OLD, replicas=2),
        plain.service(ns, "site", ports=[{"name": "http", "port": 8000, "targetPort": "http"}]),
        plain.deployment(ns, "worker", OLD, replicas=3),
        config_map(ns, "settings", old="1", kept="1"),
    ]
    INSTALLERS[installer](cluster, old, tmp_path / "chart")
    cluster.patch(old[3], {"data": {"theirs": "1"}}, manager="an-operator")
    repo.write(
        "specs/a.yaml",
        website(ns, "site", selector={"app": "site"}),
        plain.deployment(ns, "worker", {"name": "app"}),
        config_map(ns, "settings", kept="2"),
    )
    before = [cluster.get(obj) for obj in old]
    planned = live_diff(repo, "--adopt")
    assert proxy.writes(leases=True) == []

    changes = sync(repo, "--adopt")
    after = [cluster.get(obj) for obj in old]
    assert actions(changes) == actions(planned)
    for was, now in zip(before, after, strict=True):
        name = f"{now['kind']}/{ns}/{now['metadata']['name']}"
        assert now["metadata"]["uid"] == was["metadata"]["uid"]
        assert changes[name]["adopted"] and "adopted" in planned[name]["remarks"]
        assert not re.search("helm|kubectl", str({**now["metadata"], "managedFields": None}), re.I)
        real = {field.name: field[1:] for field in differences(was, now) if field.path[0] in ("spec", "data")}
        assert real == {
            path: each for path, each in planned[name]["fields"].items() if not path.startswith("metadata")
        }
    site, service, worker, settings = after
    assert [each["name"] for each in site["spec"]["template"]["spec"]["containers"]] == ["web"]
    assert [each["port"] for each in service["spec"]["ports"]] == [80]
    assert service["spec"]["clusterIP"] == before[1]["spec"]["clusterIP"]
    assert not container_of(worker).keys() & {"env", "ports", "livenessProbe"}
    assert worker["spec"]["replicas"] == 3
    assert settings["data"] == {"kept": "2", "theirs": "1"}
    proxy.clear()
    assert (sync(repo), written(proxy)) == ({}, [])


def test_adopting_our_own_rendered_folder_restarts_no_pod(repo, cluster):
    ns = cluster.unique()
    site = website(ns, "site", envFrom=[{"configMapRef": {"name": "settings"}}])
    repo.write("specs/a.yaml", team(ns), site, config_map(ns, "settings", a="1"))
    assert repo.run("render").returncode == 0
    cluster.kubectl("apply", "-f", repo.path / "rendered/_cluster", "-f", repo.path / "rendered" / ns)
    before = cluster.get("Deployment", ns, "site")

    planned = live_diff(repo, "--adopt")
    assert [each["topic"] for each in planned[f"Deployment/{ns}/site"]["findings"]] == ["adopted"]
    assert actions(sync(repo, "--adopt", "--wait")) == actions(planned)
    after = cluster.get("Deployment", ns, "site")
    assert (after["metadata"]["uid"], after["spec"]) == (before["metadata"]["uid"], before["spec"])
    assert len(cluster.list("ReplicaSet", ns)) == 1


def test_nothing_is_taken_unasked_from_another_owner_or_by_halves(repo, make_repo, cluster, proxy):
    ns = cluster.namespace()
    other = make_repo()
    other.write("specs/a.yaml", config_map(ns, "theirs"))
    sync(other)
    owner = cluster.create(config_map(ns, "owner"))["metadata"]
    child = config_map(ns, "child")
    reference = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": "owner",
        "uid": owner["uid"],
        "controller": True,
    }
    child["metadata"]["ownerReferences"] = [reference]
    for obj in (
        *(child, config_map(ns, "unasked"), plain.service(ns, "half"), plain.deployment(ns, "typo", OLD)),
        *(make(ns, name) for make in (plain.deployment, plain.service) for name in ("selector", "service")),
    ):
        cluster.create(obj, manager="kubectl-create")
    wanted = [config_map(ns, name, a="1") for name in ("theirs", "child", "unasked")]
    for each in wanted[:2]:
        each["metadata"]["annotations"] = ADOPT
    bad_service = {"service": [{"op": "add", "path": "/spec/clusterIP", "value": "None"}]}
    repo.write(
        "specs/a.yaml",
        wanted,
        plain.deployment(ns, "typo", annotations=ADOPT, replica=2),
        website(ns, "half"),
        website(ns, "selector", annotations=ADOPT),
        website(ns, "service", annotations=ADOPT, selector={"app": "service"}, patches=bad_service),
    )
    planned = live_diff(repo, code=2)
    proxy.clear()
    changes = sync(repo, code=1)
    assert actions(changes) == actions(planned)
    for name, cause in {
        "ConfigMap/{}/theirs": f"belongs to the sync '{other.name}'",
        "ConfigMap/{}/child": "controlled by ConfigMap/owner",
        "ConfigMap/{}/unasked": "pass --adopt",
        "Deployment/{}/typo": ".spec.replica",
        "Website/{}/half": f"Service/{ns}/half already exists",
        "Website/{}/selector": "immutable",
        "Website/{}/service": "clusterIP",
    }.items():
        assert cause in changes[name.format(ns)]["detail"]
    accepted = [each.path for each in proxy.writes() if each.status < 300 and f"/{ns}/" in each.path]
    reports = ("/websites/", "/events", "/appstatuses/")
    assert [path for path in accepted if not any(each in path for each in reports)] == []


def test_a_refused_manifest_leaves_the_websites_child_to_the_website(repo, cluster):
    ns = cluster.namespace()
    repo.write("specs/a.yaml", site := website(ns, "web"))
    sync(repo)
    repo.write("specs/a.yaml", plain.deployment(ns, "web"))
    assert "immutable" in sync(repo, code=1)[f"Deployment/{ns}/web"]["detail"]
    repo.write("specs/a.yaml", site)
    assert sync(repo) == {}


def test_a_service_is_switched_only_to_pods_that_are_ready(repo, cluster, eventually):
    ns = cluster.namespace()
    old = cluster.create(plain.service(ns, "site", selector={"app": "legacy"}), manager="kubectl-create")
    repo.write(
        "specs/a.yaml", website(ns, "site", image="registry.example.com/unpullable:1", annotations=ADOPT)
    )
    repo.commit()
    repo.start("sync", "--interval", "0.1")
    eventually(lambda: "once the new pods are ready" in str(cluster.get("Website", ns, "site")["status"]))
    assert cluster.get(old) == old

    repo.write("specs/a.yaml", website(ns, "site", image=IMAGE, annotations=ADOPT))
    repo.commit()
    eventually(lambda: cluster.get(old)["spec"]["selector"]["app.kubernetes.io/instance"] == "site")
    assert cluster.get(old)["metadata"]["uid"] == old["metadata"]["uid"]
    assert cluster.get("Deployment", ns, "site")["status"]["readyReplicas"] == 1


def test_an_adoption_that_is_cut_halfway_is_finished_by_the_next_pass(repo, cluster, proxy):
    ns = cluster.namespace()
    cluster.create(config_map(ns, "settings", old="1"), manager="kubectl-create")
    repo.write("specs/a.yaml", config_map(ns, "settings", new="1"))
    proxy.answer(403, write=True, path="configmaps/settings", nth=3)  # after the create, and the fields' move
    sync(repo, "--adopt", code=1)
    sync(repo)
    assert cluster.get("ConfigMap", ns, "settings")["data"] == {"new": "1"}
