"""Documents that both the offline check and the API server are tried on."""

import copy
import random

from gitops_ctl.api.kinds import KINDS

BY_NAME = {kind.kind: kind for kind in KINDS.values()}
DIGEST = "sha256:" + "ab" * 32


def document(kind, spec, name="example"):
    metadata = {"name": name, "namespace": "default"} if BY_NAME[kind].namespaced else {"name": name}
    return {"apiVersion": BY_NAME[kind].api_version, "kind": kind, "metadata": metadata, "spec": spec}


def check(body):
    return BY_NAME[body["kind"]].check(body)


def site(name="example", **spec):
    return document("Website", {"image": "site:1", **spec}, name)


def team(name="example", **spec):
    return document("TeamNamespace", {"group": "devs", "cpu": "2", "memory": "4Gi", **spec}, name)


def profile(**selector):
    return document("Profile", {"releaseRef": {"name": "v1"}, "targetSelector": selector})


def rollout(**fields):
    return document("Profile", {"releaseRef": {"name": "v1"}, "rollout": fields})


def target(*operations, **spec):
    return document("Target", {"patch": list(operations), **spec})


FULL_SITE = {
    "image": "registry.example.com:5000/shop/site:1.2.3",
    "replicas": 2,
    "port": 3000,
    "env": [
        {"name": "MODE", "value": "live"},
        {"name": "EMPTY", "value": ""},
        {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "token", "optional": True}}},
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "MIB", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}},
    ],
    "envFrom": [{"configMapRef": {"name": "settings"}, "prefix": "APP_"}],
    "resources": {"requests": {"cpu": "100m", "memory": "1Gi"}, "limits": {"cpu": 1, "memory": "2048Mi"}},
    "readinessPath": "/healthz",
    "selector": {"app": "shop", "example.com/tier": "web"},
    "patches": {
        "deployment": [{"op": "add", "path": "/spec/minReadySeconds", "value": 5}],
        "service": [{"op": "copy", "from": "/metadata/name", "path": "/metadata/labels/site"}],
    },
}
EVERY_FEATURE = {
    "command": ["serve"],
    "args": ["--verbose"],
    "worker": False,
    "livenessPath": "/alive",
    "serviceAccountName": "default",
    "imagePullSecrets": ["pull"],
    "podAnnotations": {"prometheus.io/scrape": "true"},
    "readOnlyRoot": True,
    "mounts": [
        {"path": "/etc/app", "configMap": "settings"},
        {"path": "/etc/tls.key", "secret": "shop.example.com", "subPath": "tls.key"},
        {"path": "/data", "claim": "data"},
        {"path": "/archive", "claim": "data", "subPath": "old/.2020", "readOnly": True},
        {"path": "/var/Cache", "emptyDir": {"medium": "Memory", "sizeLimit": "1024Mi"}},
    ],
    "expose": {
        "host": "shop.example.com",
        "path": "/shop",
        "tlsSecret": "shop-tls",
        "ingressClass": "nginx",
        "annotations": {"cert-manager.io/cluster-issuer": "public"},
    },
    "autoscale": {"min": 2, "max": 30, "cpu": 60},
    "highlyAvailable": True,
    "migrate": {"command": ["manage", "migrate"], "retries": 0},
}
FULL = [
    site(**EVERY_FEATURE),
    team(
        access=[
            {"group": "auditors", "role": "view"},
            {"serviceAccount": "ci/deployer", "role": "edit"},
            {"user": "ana@example.com", "role": "admin"},
        ],
        namespaceAnnotations={"example.com/cost-centre": "42"},
        defaultRequests={"cpu": "50m", "memory": "64Mi"},
    ),
    target(
        overrides={
            "replicas": 3,
            "env": FULL_SITE["env"][:1],
            "autoscale": {"max": 5},
            "expose": {"path": "/a"},
        }
    ),
    rollout(steps=[{"matchLabels": {"ring": "canary"}}, {}], soak="1h30m"),
    site(**FULL_SITE),
    team(
        quota={"pods": 10, "limits.memory": "8Gi", "count/jobs.batch": "3"},
        namespaceLabels={"pod-security.kubernetes.io/enforce": "baseline", "tier": "gold"},
        releasesFrom=["delivery"],
    ),
    document("Release", {"uniqueName": "shop", "template": FULL_SITE}, "shop-1.2.3"),
    target({"op": "replace", "path": "/replicas", "value": 3}, namespace="prod", nameSuffix="-eu"),
    document("ReleaseBinding", {"releaseRef": {"name": "shop-1.2.3"}, "targetRef": {"name": "prod"}}),
    profile(
        matchLabels={"tier": "prod"},
        matchExpressions=[
            {"key": "region", "operator": "In", "values": ["eu"]},
            {"key": "example.com/frozen", "operator": "DoesNotExist"},
        ],
    ),
]

VALID = [
    *FULL,
    *(site(image=image) for image in (f"site@{DIGEST}", f"site:latest@{DIGEST}", "host:5000/site:latest-1")),
    site(image="a" * 251 + ":1", replicas=0, port=65535),
    site("a" * 63),
    site(worker=True, readinessPath="/ready", patches={"deployment": []}),
    site(expose={"host": "*.example.com", "gateway": "edge/public"}, autoscale={"max": 1}),
    team(namespaceAnnotations={"gitops-ctl.dev/prune": "false"}),
    site(env=None, replicas=None),
    site(replicas=2.0),
    site(resources={"limits": {"example.com/gpu": 1, "memory": "1.2Gi", "cpu": "0.5"}}),
    team(cpu=20, memory="1024Mi"),
    team("2048", cpu="1e3", memory=1000000),
    team("kubernetes"),
    target({"op": "add", "path": "/a~1b", "value": None}),
    document("Target", {}),
    profile(),
]

# The document, the field at fault, and words from the message and the hint.
INVALID = [
    (site(image="site:latest"), "spec.image", "pin the image; :latest is not allowed"),
    (site(image="site"), "spec.image", "no tag means :latest"),
    (site(image="site:"), "spec.image", "`site:1.2.3`"),
    (site(image="registry:5000/site"), "spec.image", "pin the image"),
    (site(image=""), "spec.image", "must not be empty"),
    (site(image="a" * 252 + ":1"), "spec.image", "the most allowed is 253"),
    (site(image="site:1\n"), "spec.image", "image reference"),
    (site(image="https://host/site:1"), "spec.image", "image reference"),
    (site(image="site@sha256:abc"), "spec.image", "digest in full"),
    (document("Website", {}), "spec", "spec.image is required"),
    (document("Website", {"imag": "site:1"}), "spec.imag", "did you mean `image`?"),
    (site(replica=2), "spec.replica", "did you mean `replicas`?"),
    (site(limits={}), "spec.limits", "indent it under `resources`"),
    (site(replicas=11), "spec.replicas", "from 0 to 10"),
    (site(replicas="2"), "spec.replicas", "remove the quotes"),
    (site(replicas=True), "spec.replicas", "whole number, not a boolean"),
    (site(replicas=1.5), "spec.replicas", "whole number"),
    (site(port=0), "spec.port", "from 1 to 65535"),
    (site("2048"), "metadata.name", "try `site-2048`"),
    (site("a.b"), "metadata.name", "try `a-b`"),
    (site("a" * 64), "metadata.name", "the most allowed is 63"),
    (site(env=[{"name": "A", "value": 1}]), "spec.env.0.value", "quote it"),
    (site(env=[{"name": "A", "value": False}]), "spec.env.0.value", "quote it"),
    (site(env={"A": "b"}), "spec.env", "an item has the fields name, value"),
    (site(env=[{"name": "A=b"}]), "spec.env.0.name", "give the value in `value`"),
    (site(env=[{"name": "A"}, {"name": "A"}]), "spec.env", "`A` is set twice"),
    (site(env=[{"name": "A", "valueFrom": {}}]), "spec.env.0.valueFrom", "exactly one source"),
    (site(env=[{**FULL_SITE["env"][3], "value": "b"}]), "spec.env.0", "both value and valueFrom"),
    (site(envFrom=[{"prefix": "A"}]), "spec.envFrom.0", "exactly one of"),
    (site(readinessPath="healthz"), "spec.readinessPath", "like /healthz"),
    (site(resources={"limits": {"memory": "512m"}}), "spec.resources.limits.memory", "`512Mi`"),
    (site(resources={"limits": {"memroy": "1Gi"}}), "spec.resources.limits.memroy", "did you mean `memory`?"),
    (
        site(resources={"requests": {"cpu": 2}, "limits": {"cpu": "1500m"}}),
        "spec.resources.requests.cpu",
        "above its limit",
    ),
    (site(selector={}), "spec.selector", "at least one label"),
    (site(selector={"a b": "c"}), "spec.selector.a b", "a key must be"),
    (site(selector={"gitops-ctl.dev/sync": "a"}), "spec.selector.gitops-ctl.dev/sync", "reserved"),
    (
        site(selector={"matchLabels": {"a": "b"}, "matchExpressions": []}),
        "spec.selector.matchExpressions",
        "remove it",
    ),
    (site(command="serve --fast"), "spec.command", "must be a list"),
    (site(imagePullSecrets=[{"name": "pull"}]), "spec.imagePullSecrets.0", "the name alone"),
    (site(mounts=[{"path": "/a", "emptyDir": True}]), "spec.mounts.0.emptyDir", "write `{}`"),
    (rollout(steps=[{}], soak=300), "spec.rollout.soak", "like 30s"),
    (site(command=[]), "spec.command", "must not be empty"),
    (site(args=["--port", 80]), "spec.args.1", "quote it"),
    (site(worker=True, expose={"host": "a.b"}), "spec.expose", "no Service to expose"),
    (site(worker=True, patches={"service": []}), "spec.patches.service", "no Service to patch"),
    (site(podAnnotations={"a/scrape": True}), "spec.podAnnotations.a/scrape", "quote it"),
    (site(mounts=[{"path": "/a"}]), "spec.mounts.0", "exactly one of"),
    (site(mounts=[{"path": "/a", "secret": "a", "claim": "a"}]), "spec.mounts.0", "exactly one of"),
    (site(mounts=[{"path": "a", "secret": "a"}]), "spec.mounts.0.path", "absolute path"),
    (
        site(mounts=[{"path": "/a", "claim": "a", "subPath": "a/../b"}]),
        "spec.mounts.0.subPath",
        "without `..`",
    ),
    (site(mounts=[{"path": "/a", "secret": "a"}, {"path": "/a", "claim": "a"}]), "spec.mounts", "only once"),
    (site(expose={"host": "https://shop.example.com"}), "spec.expose.host", "no scheme"),
    (site(expose={"host": "10.0.0.1"}), "spec.expose.host", "host name"),
    (site(expose={"host": "a.b", "gateway": "g", "tlsSecret": "t"}), "spec.expose.tlsSecret", "listener"),
    (site(autoscale={"min": 3, "max": 2}), "spec.autoscale.min", "not be above max"),
    (site(autoscale={"max": 2, "cpu": "70%"}), "spec.autoscale.cpu", "whole number"),
    (site(migrate={}), "spec.migrate", "spec.migrate.command is required"),
    (team(access=[{"role": "view"}]), "spec.access.0", "exactly one of"),
    (team(access=[{"group": "a", "role": "cluster-admin"}]), "spec.access.0.role", "admin, edit, view"),
    (
        team(access=[{"serviceAccount": "ci:bot", "role": "edit"}]),
        "spec.access.0.serviceAccount",
        "namespace/name",
    ),
    (
        team(namespaceAnnotations={"gitops-ctl.dev/releases-from": "a"}),
        "spec.namespaceAnnotations.gitops-ctl.dev/releases-from",
        "remove it",
    ),
    (team(defaultRequests={"memory": "64m"}), "spec.defaultRequests.memory", "`64Mi`"),
    (target(overrides={"replica": 3}), "spec.overrides.replica", "did you mean `replicas`?"),
    (target(overrides={"image": "site"}), "spec.overrides.image", "pin the image"),
    (rollout(steps=[]), "spec.rollout.steps", "must not be empty"),
    (rollout(steps=[{"ring": "canary"}]), "spec.rollout.steps.0.ring", "matchLabels"),
    (rollout(steps=[{}], soak="5 min"), "spec.rollout.soak", "like 30s"),
    (team(memory="64GB"), "spec.memory", "did you mean `64Gi`?"),
    (team(memory="64gi"), "spec.memory", "did you mean `64Gi`?"),
    (team(memory="512m"), "spec.memory", "did you mean `512Mi`?"),
    (team(memory="0.5"), "spec.memory", "add a unit"),
    (team(cpu=-1), "spec.cpu", "negative"),
    (team(cpu="2 cores"), "spec.cpu", "write it like"),
    (team(cpu="1e999999999"), "spec.cpu", "not a quantity"),
    (team(quota={"requests.cpu": 1}), "spec.quota.requests.cpu", "spec.cpu sets this one"),
    (team(quota={"pod": 1}), "spec.quota.pod", "did you mean `pods`?"),
    (team(quota={"limits.memory": "1m"}), "spec.quota.limits.memory", "`1Mi`"),
    (team(namespaceLabels={"paid": True}), "spec.namespaceLabels.paid", "quote it"),
    (
        team(namespaceLabels={"pod-security.kubernetes.io/enforce": "basline"}),
        "spec.namespaceLabels.pod-security.kubernetes.io/enforce",
        "did you mean `baseline`?",
    ),
    (team(releasesFrom="delivery"), "spec.releasesFrom", "must be a list"),
    (team("default"), "metadata.name", "reserved"),
    (team("kube-shop"), "metadata.name", "reserved"),
    (team("shop.eu"), "metadata.name", "try `shop-eu`"),
    (target({"op": "add", "path": "/replicas"}), "spec.patch.0", "need a `value`"),
    (target({"op": "move", "path": "/replicas"}), "spec.patch.0", "need a `from`"),
    (target({"op": "replce", "path": "/a", "value": 1}), "spec.patch.0.op", "did you mean `replace`?"),
    (target({"op": "remove", "path": "replicas"}), "spec.patch.0.path", "JSON Pointer"),
    (target(nameSuffix="-"), "spec.nameSuffix", "like -eu"),
    (profile(tier="prod"), "spec.targetSelector.tier", "matchLabels"),
    (
        profile(matchExpressions=[{"key": "a", "operator": "In"}]),
        "spec.targetSelector.matchExpressions.0",
        "need",
    ),
    (
        document("Release", {"uniqueName": "shop", "template": {"image": "site"}}),
        "spec.template.image",
        "pin the image",
    ),
    (document("ReleaseBinding", {"releaseRef": "v1", "targetRef": {"name": "a"}}), "spec.releaseRef", "name"),
]

_TEXTS = [
    "",
    "a",
    "A",
    "a\n",
    "a b",
    "-",
    "a.b",
    "a/b",
    "a/b/c",
    "/a",
    "/~",
    "é",
    "a" * 63,
    "a" * 64,
    "a" * 254,
]
_TEXTS += ["In", "Exists", "add", "move", "remove", "a:1", "cpu", "memory", "value", "from", "pods", "v1"]
_AMOUNTS = ["1", "0.5", "5.", "1m", "1.5Gi", "3Gi", "1K", "1k", "1e3", "1e-3", "-1", "+1", "1 Gi", "\u0661"]
_OTHERS = [0, 1, 10, 11, -1, 65536, True, [], {}, ["a"], {"name": "a"}, [{}]]


def mutants(seed, count):
    """The full documents, each with one field changed, removed, renamed or repeated."""
    rng = random.Random(seed)
    for _ in range(count):
        body = copy.deepcopy(rng.choice(FULL))
        holder, key = rng.choice(list(_places(body["spec"])))
        action = rng.random()
        if action < 0.15:
            del holder[key]
        elif action < 0.3 and isinstance(holder, dict):
            holder[rng.choice(_TEXTS)] = holder.pop(key)
        elif action < 0.3:
            holder.append(holder[key])
        else:
            likely = _AMOUNTS if key in ("cpu", "memory", "limits.memory", "pods", "divisor") else _TEXTS
            holder[key] = copy.deepcopy(rng.choice(likely if rng.random() < 0.7 else _OTHERS))
        yield body


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])
