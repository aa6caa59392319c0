"""What other field managers add: it stays and is listed, unless it changes what runs and is not ignored."""

from base64 import b64encode

from gitops_ctl.apply.additions import additions
from tests.support import plain
from tests.support.plain import container_of, live_diff, sync, written
from tests.support.specs import IMAGE, config_map, document, namespace, website

POD = "/spec/template/spec"


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def listed(cluster, obj):
    return [str(each) for each in additions(cluster.get(obj))]


def annotated(obj, **annotations):
    return {**obj, "metadata": {**obj["metadata"], "annotations": annotations}}


def test_a_controllers_additions_stay_until_git_changes_that_very_value(repo, cluster, proxy):
    ns = cluster.namespace()
    service = plain.service(ns, "web", clusterIP="")
    account = document("v1", "ServiceAccount", ns, "app", imagePullSecrets=[{"name": "a"}, {"name": "b"}])
    trusted = config_map(ns, "trusted", **{"ca.crt": ""})
    web = plain.deployment(ns, "web", replicas=0)
    repo.write("specs/a.yaml", objects := [service, account, trusted, web])
    sync(repo)
    cluster.patch(service, {"spec": {"selector": {"hash": "abc"}}}, manager="rollouts")
    cluster.patch(account, [add("/imagePullSecrets/-", {"name": "extra"})], manager="pull-secrets")
    cluster.patch(trusted, {"data": {"ca.crt": "real"}}, manager="injector")
    cluster.patch(web, [add(f"{POD}/containers/0/env", [{"name": "A", "value": "1"}])], manager="Reloader")
    cluster.kubectl("rollout", "restart", "deployment/web", "-n", ns)

    def state():
        return [
            cluster.get(service)["spec"]["selector"],
            [each["name"] for each in cluster.get(account)["imagePullSecrets"]],
            cluster.get(trusted)["data"],
        ]

    shared = [{"app": "web", "hash": "abc"}, ["a", "b", "extra"], {"ca.crt": "real"}]
    proxy.clear()
    assert (sync(repo), written(proxy), state()) == ({}, [], shared)
    assert [listed(cluster, obj) for obj in objects] == [
        ["spec.selector (by rollouts)"],
        ["imagePullSecrets (by pull-secrets)"],
        ["data.ca.crt (by injector)"],
        ["spec.template.spec.containers[web].env[A] (by Reloader)"],
    ]

    for command in (("diff", "--live"), ("status",)):
        lines = repo.run(*command).stdout.splitlines()
        assert any("spec.selector" in line and "rollouts" in line for line in lines), lines

    repo.write("specs/a.yaml", [annotated(obj, note="changed") for obj in objects])
    assert (len(sync(repo)), state()) == (4, shared)
    assert sync(repo) == {}

    repo.write("specs/a.yaml", service, {**account, "imagePullSecrets": [{"name": "a"}]}, trusted, web)
    sync(repo)
    assert state() == [shared[0], ["a"], shared[2]]


def test_an_injected_ca_bundle_replaces_a_placeholder_without_a_fight(repo, cluster):
    group = f"{cluster.unique()}.example.com"
    crd = plain.definition(group, "Widget")
    config = {"caBundle": "Cg==", "url": "https://127.0.0.1:1/convert"}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": config}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    repo.write("specs/a.yaml", crd)
    sync(repo)
    real = b64encode((cluster.sandbox.folder / "ca.crt").read_bytes()).decode()
    cluster.patch(crd, [add("/spec/conversion/webhook/clientConfig/caBundle", real)], manager="cainjector")
    assert sync(repo) == {}
    repo.write("specs/a.yaml", annotated(crd, note="changed"))
    sync(repo)
    assert cluster.get(crd)["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"] == real


def test_a_secret_changed_through_string_data_is_drift(repo, cluster):
    ns = cluster.namespace()
    repo.write("specs/a.yaml", secret := document("v1", "Secret", ns, "login", stringData={"a": "git"}))
    sync(repo)
    data = cluster.get(secret)["data"]
    cluster.apply({**secret, "stringData": {"a": "other", "b": "added"}}, manager="Terraform")
    assert "drift" in live_diff(repo)[f"Secret/{ns}/login"]["remarks"]
    sync(repo)
    assert cluster.get(secret)["data"]["a"] == data["a"]
    assert listed(cluster, secret) == ["data.b (by Terraform)"]

    cluster.apply({**secret, "stringData": {"c": "added"}}, manager="kubectl")
    sync(repo)
    assert sorted(cluster.get(secret)["data"]) == ["a", "b"]
    assert sync(repo) == {}


def test_what_another_tool_applies_to_run_or_grant_more_is_removed(repo, cluster):
    ns, rbac = cluster.namespace(), "rbac.authorization.k8s.io"
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": "view"}
    pod = {"serviceAccountName": "admin", "containers": [{"name": "shell", "image": IMAGE}]}
    cases = [
        (plain.deployment(ns, "web", replicas=0), {"spec": {"template": {"spec": pod}}}),
        (plain.service(ns, "web"), {"spec": {"type": "LoadBalancer"}}),
        (
            document(f"{rbac}/v1", "RoleBinding", ns, "r", roleRef=role),
            {"subjects": [{"kind": "User", "name": "x"}]},
        ),
        (website(ns, "site"), {"spec": {"command": ["sh"]}}),
    ]
    repo.write("specs/a.yaml", [obj for obj, _ in cases])
    sync(repo)

    def state():
        return [cluster.get(obj).get(field) for obj, added in cases for field in added]

    before = state()
    for obj, added in cases:
        cluster.apply({name: obj[name] for name in ("apiVersion", "kind", "metadata")} | added, "Terraform")
    assert len(live_diff(repo)) == len(cases)
    sync(repo)
    assert state() == before


def test_adoption_removes_a_foreign_container_and_port_in_one_write(repo, cluster):
    ns = cluster.namespace()
    cluster.create(plain.deployment(ns, "web", {"name": "server"}, replicas=0), manager="Terraform")
    before = cluster.create(
        plain.service(ns, "web", ports=[{"name": "old", "port": 81}]), manager="Terraform"
    )
    repo.write("specs/a.yaml", web := plain.deployment(ns, "web", replicas=0), plain.service(ns, "web"))
    sync(repo, "--adopt")
    live, service = cluster.get(web), cluster.get(before)["spec"]
    assert [each["name"] for each in live["spec"]["template"]["spec"]["containers"]] == ["web"]
    assert ([port["port"] for port in service["ports"]], service["clusterIP"]) == (
        [80],
        before["spec"]["clusterIP"],
    )
    assert all(
        len(each["spec"]["template"]["spec"]["containers"]) == 1 for each in cluster.list("ReplicaSet", ns)
    )
    assert sync(repo) == {}


def test_what_kubernetes_makes_needs_no_adoption_unless_a_person_has_edited_it(repo, cluster, eventually):
    fresh, edited = cluster.unique(), cluster.namespace()
    roots = config_map(edited, "kube-root-ca.crt")
    eventually(lambda: cluster.get(roots))
    cluster.kubectl("label", "configmap/kube-root-ca.crt", "a=b", "-n", edited)
    repo.write("specs/ns.yaml", namespace(fresh))
    sync(repo)
    account = document("v1", "ServiceAccount", fresh, "default", imagePullSecrets=[{"name": "pull"}])
    eventually(lambda: cluster.get(account))
    repo.write("specs/a.yaml", account, roots)
    assert "--adopt" in sync(repo, code=1)[f"ConfigMap/{edited}/kube-root-ca.crt"]["detail"]
    assert cluster.get(account)["imagePullSecrets"] == [{"name": "pull"}]


def test_an_addition_that_lands_just_before_our_write_is_removed_too(repo, cluster, proxy):
    ns = cluster.namespace()
    repo.write("specs/a.yaml", web := plain.deployment(ns, "web", replicas=0))
    sync(repo)
    repo.write("specs/a.yaml", plain.deployment(ns, "web", {"image": f"{IMAGE}.1"}, replicas=0))
    edit = [add(f"{POD}/containers/0/command", ["sh"])]
    proxy.hook(lambda _: cluster.patch(web, edit, manager="Terraform"), write=True, path="deployments")
    sync(repo)
    assert "command" not in container_of(cluster.get(web))
