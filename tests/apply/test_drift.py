"""Hand edits are undone; autoscalers, restarts, webhooks and other controllers are left alone."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import plain
from tests.support.plain import container_of, live_diff, sync, written
from tests.support.specs import IMAGE, config_map, document, website

POD = "/spec/template/spec"
WEB = f"{POD}/containers/0"


def put(path, value):
    return {"op": "replace" if path[-1].isdigit() else "add", "path": path, "value": value}


def drop(path):
    return {"op": "remove", "path": path}


# Undone whoever does it: changes to what Git declares, and additions to what runs or who can reach it.
EDITS = {
    "Deployment": [
        [put(f"{WEB}/image", "registry.example.com/other:1")],
        [put(f"{WEB}/resources/requests/cpu", "2")],
        [drop(f"{WEB}/resources")],
        [drop(f"{WEB}/env/0")],
        [drop(f"{WEB}/env")],
        [{"op": "move", "from": f"{WEB}/env/1", "path": f"{WEB}/env/0"}],
        [put(f"{WEB}/env/0", {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}})],
        [put(f"{WEB}/args/-", "--debug")],
        [put(f"{WEB}/ports/0/containerPort", 9090)],
        [put(f"{WEB}/readinessProbe", {"tcpSocket": {"port": 1}})],
        [put(f"{POD}/hostPID", True)],
        [put(f"{POD}/nodeSelector/disk", "hdd")],
        [put(f"{POD}/volumes/0", {"name": "scratch", "hostPath": {"path": "/mnt"}})],
        [put("/spec/minReadySeconds", 5)],
        [put(f"{POD}/containers/-", {"name": "shell", "image": IMAGE})],
        [put(f"{POD}/initContainers", [{"name": "first", "image": IMAGE}])],
        [put(f"{WEB}/command", ["sh"])],
        [put(f"{WEB}/livenessProbe", {"exec": {"command": ["true"]}})],
        [put(f"{WEB}/securityContext", {"runAsUser": 0})],
        [put(f"{POD}/securityContext/runAsUser", 0)],
        [put(f"{POD}/serviceAccountName", "admin")],
        [
            put(f"{POD}/volumes/-", {"name": "host", "hostPath": {"path": "/mnt"}}),
            put(f"{WEB}/volumeMounts", [{"name": "host", "mountPath": "/host"}]),
        ],
    ],
    "Service": [
        [put("/spec/ports/0/port", 81)],
        [drop("/spec/ports/1")],
        [put("/spec/ports/1/name", "other")],
        [put("/spec/ports/1/targetPort", 54)],
        [put("/spec/type", "NodePort")],
        [put("/spec/ports/-", {"name": "debug", "port": 99})],
    ],
    "ConfigMap": [
        [put("/data/a", "2")],
        [drop("/data")],
        [drop("/metadata/labels")],
    ],
    "NetworkPolicy": [
        [put("/spec/podSelector", {"matchLabels": {"a": "b"}})],
        [put("/spec/ingress", [{}])],
        [put("/spec/egress", [{}])],
    ],
    "Role": [[put("/rules/-", {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]})]],
    "Widget": [
        [drop("/spec/switch/enabled")],
        [put("/spec/switch/enabled", True)],
        [drop("/spec/marker")],
        [put("/spec/switch", "text")],
        [drop("/spec/items/0")],
    ],
}
# What is a hand edit only because of who made it.
ADDITIONS = {
    "Deployment": [
        [put(f"{WEB}/env/-", {"name": "DEBUG", "value": "1"})],
        [put(f"{POD}/tolerations", [{"operator": "Exists"}])],
        [put(f"{POD}/nodeSelector/zone", "b")],
        [put("/spec/strategy", {"type": "Recreate"})],
    ],
    "Service": [
        [put("/spec/selector/track", "canary")],
    ],
    "ConfigMap": [[put("/data/more", "1")], [put("/data/blank", "x")], [put("/metadata/labels/more", "1")]],
    "Widget": [[put("/spec/marker/more", {"a": 1})], [put("/spec/items/-", 3)]],
}


def declared(kind, ns, name):
    if kind == "Deployment":
        container = {
            "args": ["serve"],
            "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "$(A)"}],
            "ports": [{"name": "http", "containerPort": 8080}],
            "resources": {"requests": {"cpu": 0.5}},
            "readinessProbe": {"httpGet": {"port": 8080}},
        }
        obj = plain.deployment(ns, name, container, replicas=0, minReadySeconds=0)
        obj["spec"]["template"]["spec"] |= {
            "hostPID": False,
            "tolerations": [],
            "nodeSelector": {"disk": "ssd"},
        }
        obj["spec"]["template"]["spec"]["volumes"] = [{"name": "scratch", "emptyDir": {}}]
        return obj
    ports = [{"name": "tcp", "port": 53}, {"name": "udp", "port": 53, "protocol": "UDP"}]
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
    widget = {"switch": {"enabled": False}, "marker": {}, "items": [1, 2]}
    return {
        "Service": plain.service(ns, name, ports=ports),
        "ConfigMap": config_map(ns, name, a="1", blank=""),
        "NetworkPolicy": document(
            "networking.k8s.io/v1", kind, ns, name, spec={"podSelector": {}, "ingress": []}
        ),
        "Role": document("rbac.authorization.k8s.io/v1", kind, ns, name, rules=[rule]),
        "Widget": document(f"{ns}.example.com/v1", kind, ns, name, spec=widget),
    }[kind]


def test_every_hand_edit_is_shown_as_drift_and_undone(repo, cluster, proxy):
    ns = cluster.namespace()
    cases = {}
    for table, managers in ((EDITS, ("kubectl-edit", "a-script")), (ADDITIONS, ("kubectl-edit", "k9s"))):
        for kind, edits in table.items():
            for edit in edits:
                for manager in managers:
                    name = f"case-{len(cases)}"
                    cases[f"{kind}/{ns}/{name}"] = (declared(kind, ns, name), edit, manager)
    repo.write(
        "specs/a.yaml", plain.definition(f"{ns}.example.com", "Widget"), [each[0] for each in cases.values()]
    )
    sync(repo)

    def state():
        found = [
            obj
            for kind in EDITS
            for obj in cluster.list(kind.replace("Widget", f"Widget.{ns}.example.com"), ns)
        ]
        return {
            f"{obj['kind']}/{ns}/{meta['name']}": (
                meta["uid"],
                meta.get("labels"),
                obj.get("spec"),
                obj.get("data"),
                obj.get("rules"),
            )
            for obj in found
            if (meta := obj["metadata"])
        }

    before = state()
    for obj, edit, manager in cases.values():
        cluster.patch(obj, edit, manager=manager)
    planned = live_diff(repo)
    changes = sync(repo)
    after = state()
    assert [cases[name][1:] for name in cases if after[name] != before[name]] == []
    assert [cases[name][1:] for name in cases if not changes[name].get("drift")] == []
    unseen = [cases[name][1] for name in cases if "drift" not in planned.get(name, {}).get("remarks", ())]
    assert unseen == []

    proxy.clear()
    assert sync(repo) == {}
    assert written(proxy) == []


def test_the_daemon_undoes_kubectl_but_not_a_restart_or_a_controller(repo, cluster, eventually):
    ns = cluster.namespace()
    repo.write("specs/a.yaml", website(ns, "web"), config_map(ns, "settings", a="1"))
    commit = repo.commit()
    repo.start("sync", "--interval", "0.1")
    eventually(lambda: cluster.get("GitSync", repo.name)["status"]["revision"] == commit)

    def web():
        return cluster.get("Deployment", ns, "web")

    cluster.kubectl("rollout", "restart", "deployment/web", "-n", ns)
    cluster.patch(web(), [put(f"{WEB}/env", [{"name": "RELOADED", "value": "1"}])], manager="Reloader")
    wanted = web()["spec"]
    assert "kubectl.kubernetes.io/restartedAt" in wanted["template"]["metadata"]["annotations"]
    for command in (("set", "env", "deployment/web", "DEBUG=1"), ("scale", "deployment/web", "--replicas=3")):
        cluster.kubectl(*command, "-n", ns)
        eventually(lambda: web()["spec"] == wanted)

    for verb in (("replace",), ("apply",), ("apply", "--server-side", "--force-conflicts")):
        cluster.kubectl(*verb, "-f", "-", input=config_map(ns, "settings", b="2"))
        eventually(lambda: cluster.get("ConfigMap", ns, "settings")["data"] == {"a": "1"})
    assert "last-applied" not in str(cluster.get("ConfigMap", ns, "settings"))
    cluster.delete("Service", ns, "web")
    eventually(lambda: cluster.get("Service", ns, "web"))


def test_an_edit_that_lands_just_before_our_write_is_undone_too(repo, cluster, proxy):
    ns = cluster.namespace()
    repo.write("specs/a.yaml", settings := config_map(ns, "settings", a="1"))
    sync(repo)
    repo.write("specs/a.yaml", config_map(ns, "settings", a="2"))
    edit = {"data": {"b": "1"}}
    proxy.hook(lambda _: cluster.patch(settings, edit, manager="kubectl-edit"), write=True, path="configmaps")
    sync(repo)
    assert cluster.get(settings)["data"] == {"a": "2"}


def test_an_autoscalers_count_is_never_disturbed(repo, cluster, proxy):
    ns = cluster.namespace()

    def declare(image, *more, **spec):
        workloads = [plain.deployment(ns, name, {"image": image}, **spec) for name in ("plain", "dropped")]
        repo.write("specs/a.yaml", website(ns, "site", image=image, replicas=2), workloads, *more)
        return sync(repo)

    def counts():
        return {each["metadata"]["name"]: each["spec"]["replicas"] for each in cluster.list("Deployment", ns)}

    declare(IMAGE, replicas=2)
    scalers = [cluster.create(plain.autoscaler(ns, name)) for name in ("site", "plain")]
    proxy.clear()
    assert (sync(repo), written(proxy)) == ({}, [])
    cluster.patch(
        "Deployment", ns, "site", {"spec": {"replicas": 3}}, subresource="scale", manager="autoscaler"
    )
    assert (sync(repo), written(proxy)) == ({}, [])
    declare("registry.example.com/site:2")
    assert counts() == {"site": 3, "plain": 2, "dropped": 2}

    cluster.delete(scalers[0])
    assert sync(repo)[f"Deployment/{ns}/site"]["drift"]
    assert counts() == {"site": 2, "plain": 2, "dropped": 2}


class Mirror(BaseHTTPRequestHandler):
    """Rewrites the image and the node selector, and injects a container."""

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        pod = review["request"]["object"]["spec"]["template"]["spec"]
        patch = [put(f"{WEB}/image", pod["containers"][0]["image"].replace("registry.", "mirror."))]
        patch.append(put(f"{POD}/nodeSelector", {"disk": "any"}))
        if len(pod["containers"]) == 1:
            patch.append(put(f"{POD}/containers/-", {"name": "mesh", "image": IMAGE}))
        response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        response["patch"] = base64.b64encode(json.dumps(patch).encode()).decode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({**review, "response": response}).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def mirrored_namespace(cluster, eventually):
    ns, folder = cluster.namespace(), cluster.sandbox.folder
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        webhook = {
            "name": "mirror.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns}},
            "rules": [
                {
                    "apiGroups": ["apps"],
                    "apiVersions": ["v1"],
                    "operations": ["CREATE", "UPDATE"],
                    "resources": ["deployments"],
                }
            ],
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}/",
                "caBundle": base64.b64encode((folder / "ca.crt").read_bytes()).decode(),
            },
        }
        cluster.create(
            document(
                "admissionregistration.k8s.io/v1",
                "MutatingWebhookConfiguration",
                None,
                ns,
                webhooks=[webhook],
            )
        )
        eventually(lambda: "mirror." in str(cluster.apply(plain.deployment(ns, "probe"), dry_run=True)))
        yield ns
        server.shutdown()


def test_a_mutating_webhook_causes_no_further_writes(repo, cluster, proxy, mirrored_namespace):
    ns = mirrored_namespace
    repo.write("specs/a.yaml", website(ns, "site"), declared("Deployment", ns, "plain"))
    sync(repo)
    assert {container_of(each)["image"] for each in cluster.list("Deployment", ns)} == {
        "mirror.example.com/site:1.0"
    }
    proxy.clear()
    assert (sync(repo), written(proxy)) == ({}, [])

    cluster.kubectl("set", "image", "deployment/site", "web=registry.example.com/site:2", "-n", ns)
    assert list(sync(repo)) == [f"Deployment/{ns}/site"]
    assert container_of(cluster.get("Deployment", ns, "site"))["image"] == "mirror.example.com/site:1.0"
    assert live_diff(repo, code=0) == {}


def test_a_fight_backs_off_and_names_the_rival(repo, cluster, proxy, eventually):
    ns = cluster.namespace()
    settings = config_map(ns, "settings", a="ours")
    repo.write("specs/a.yaml", settings)
    repo.commit()
    repo.start("sync", "--interval", "0.1")
    eventually(lambda: cluster.get("GitSync", repo.name)["status"]["revision"])
    proxy.clear()

    def strike():
        cluster.patch(settings, {"data": {"a": "theirs"}}, manager="old-operator")
        return cluster.get("GitSync", repo.name)["status"]["errors"]

    (error,) = eventually(strike)
    assert "'old-operator' keeps changing" in error
    assert len(written(proxy)) >= 5

    repo.write("specs/a.yaml", config_map(ns, "settings", a="new"))
    commit = repo.commit()
    eventually(lambda: cluster.get("GitSync", repo.name)["status"]["revision"] == commit)
    assert cluster.get(settings)["data"] == {"a": "new"}
