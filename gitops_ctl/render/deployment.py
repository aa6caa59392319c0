"""A Website's Deployment, before its patches."""

from functools import lru_cache

from gitops_ctl.api.names import DNS_LABEL, as_label
from gitops_ctl.api.resources import amount, amounts
from gitops_ctl.api.website import DEFAULT_PORT, DEFAULT_REPLICAS
from gitops_ctl.model.identity import Object, digest
from gitops_ctl.model.quantity import parse

CONTAINER = "web"
# A quota on requests refuses a pod that has none.
_DEFAULT_REQUESTS = {"cpu": "50m", "memory": "64Mi"}
# A pod that is being deleted still gets requests until every proxy has heard of it.
_DRAIN_SECONDS = 5
# A new volume belongs to root. Kubernetes gives it to this group, and adds the group to the container's user.
_VOLUME_GROUP = 65534

# Every site that has no reason to differ shares these, which saves a tenth of a large repo's memory.
_POD_SECURITY = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
_CONTAINER_SECURITY = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
_DEFAULT_RESOURCES = {"requests": _DEFAULT_REQUESTS}
_DRAINING = {"preStop": {"sleep": {"seconds": _DRAIN_SECONDS}}}


def deployment_spec(spec: Object, labels: dict[str, str]) -> Object:
    selector = spec.get("selector") or labels
    metadata = {"labels": labels if selector is labels else {**labels, **selector}}
    if annotations := spec.get("podAnnotations"):
        metadata["annotations"] = annotations
    deployment = {
        "replicas": spec.get("replicas", DEFAULT_REPLICAS),
        "selector": {"matchLabels": selector},
        "template": {"metadata": metadata, "spec": _pod(spec, selector)},
    }
    if "autoscale" in spec:
        del deployment["replicas"]
    return deployment


def _pod(spec: Object, selector: dict[str, str]) -> Object:
    container = _container(spec)
    pod: Object = {"securityContext": _POD_SECURITY, "containers": [container]}
    if "serviceAccountName" in spec:
        pod["serviceAccountName"] = spec["serviceAccountName"]
    if names := spec.get("imagePullSecrets"):
        pod["imagePullSecrets"] = [{"name": name} for name in dict.fromkeys(names)]
    if mounts := _mounts(spec):
        volumes = [_volume(mount) for mount in mounts]
        # Two volumes for one claim keep a pod from starting, so mounts of one source share a volume.
        pod["volumes"] = list({volume["name"]: volume for volume in volumes}.values())
        container["volumeMounts"] = list(map(_volume_mount, mounts, volumes))
        if any("claim" in mount and not mount.get("readOnly") for mount in mounts):
            group = {"fsGroup": _VOLUME_GROUP, "fsGroupChangePolicy": "OnRootMismatch"}
            pod["securityContext"] = {**_POD_SECURITY, **group}
    if spec.get("highlyAvailable"):
        pod["topologySpreadConstraints"] = [
            _spread(key, selector) for key in ("kubernetes.io/hostname", "topology.kubernetes.io/zone")
        ]
    return pod


def _container(spec: Object) -> Object:
    port = spec.get("port", DEFAULT_PORT)
    container = {
        "name": CONTAINER,
        "image": spec["image"],
        "resources": _resources(spec.get("resources")),
        "securityContext": _CONTAINER_SECURITY,
    }
    if not spec.get("worker"):
        container |= _serving(port)
        port = "http"
    for name in ("command", "args", "envFrom"):
        if spec.get(name):
            container[name] = spec[name]
    if spec.get("env"):
        container["env"] = [_variable(each) for each in spec["env"]]
    if "readinessPath" in spec:
        container["readinessProbe"] = {"httpGet": {"path": spec["readinessPath"], "port": port}}
    if "livenessPath" in spec:
        request = {"path": spec["livenessPath"], "port": port}
        container["livenessProbe"] = {"httpGet": request, "timeoutSeconds": 5}
        container["startupProbe"] = {
            "httpGet": dict(request),
            "timeoutSeconds": 5,
            "periodSeconds": 2,
            "failureThreshold": 150,
        }
    if spec.get("readOnlyRoot"):
        container["securityContext"] = {**_CONTAINER_SECURITY, "readOnlyRootFilesystem": True}
    return container


@lru_cache(maxsize=64)
def _serving(port: int) -> Object:
    return {
        "ports": [{"name": "http", "containerPort": port, "protocol": "TCP"}],
        "readinessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 2},
        "lifecycle": _DRAINING,
    }


def _variable(variable: Object) -> Object:
    """The variable as the API server stores it, so that it never looks like drift."""
    if variable.get("value") == "":
        return {"name": variable["name"]}
    sources = variable.get("valueFrom", {})
    if source := sources.get("fieldRef"):
        return {**variable, "valueFrom": {"fieldRef": {"apiVersion": "v1", **source}}}
    if source := sources.get("resourceFieldRef"):
        source = {**source, **amounts({"divisor": source.get("divisor", 1)})}
        return {**variable, "valueFrom": {"resourceFieldRef": source}}
    return variable


def _resources(given: Object | None) -> Object:
    if not given:
        return _DEFAULT_RESOURCES
    requests = {**_DEFAULT_REQUESTS, **amounts(given.get("requests", {}))}
    if not given.get("limits"):
        return {"requests": requests}
    limits = amounts(given["limits"])
    for name in (_DEFAULT_REQUESTS.keys() & limits.keys()) - given.get("requests", {}).keys():
        requests[name] = min(requests[name], limits[name], key=parse)
    return {"requests": requests, "limits": limits}


def _mounts(spec: Object) -> list[Object]:
    mounts: list[Object] = spec.get("mounts", [])
    if spec.get("readOnlyRoot") and not any(mount["path"].rstrip("/") == "/tmp" for mount in mounts):
        return [*mounts, {"path": "/tmp", "emptyDir": {}}]
    return mounts


def _volume(mount: Object) -> Object:
    if "configMap" in mount:
        name, source = f"config-{mount['configMap']}", {"configMap": {"name": mount["configMap"]}}
    elif "secret" in mount:
        name, source = f"secret-{mount['secret']}", {"secret": {"secretName": mount["secret"]}}
    elif "claim" in mount:
        name, source = f"claim-{mount['claim']}", {"persistentVolumeClaim": {"claimName": mount["claim"]}}
    else:
        options = dict(mount["emptyDir"])
        if "sizeLimit" in options:
            options["sizeLimit"] = amount(options["sizeLimit"], "memory")
        name, source = f"empty{mount['path']}", {"emptyDir": options}
    if not DNS_LABEL.fullmatch(name):
        name = f"{as_label(name)[:54].rstrip('-')}-{digest(name)[:8]}"
    return {"name": name, **source}


def _volume_mount(mount: Object, volume: Object) -> Object:
    options = {name: mount[name] for name in ("subPath", "readOnly") if mount.get(name)}
    return {"name": volume["name"], "mountPath": mount["path"], **options}


def _spread(topology_key: str, selector: dict[str, str]) -> Object:
    return {
        "topologyKey": topology_key,
        "maxSkew": 1,
        "whenUnsatisfiable": "ScheduleAnyway",  # a small cluster must still run every pod
        "labelSelector": {"matchLabels": dict(selector)},
        "matchLabelKeys": ["pod-template-hash"],  # the pods that a rollout is replacing do not count
    }
