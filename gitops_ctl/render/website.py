"""A Website's children: its Deployment and its Service."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from gitops_ctl.api.kinds import WEBSITE
from gitops_ctl.api.resources import amounts
from gitops_ctl.api.website import DEFAULT_PORT, DEFAULT_REPLICAS
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import DEPLOYMENT, SERVICE
from gitops_ctl.model.diagnostics import Problem, SpecError
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.model.quantity import parse
from gitops_ctl.render import pod
from gitops_ctl.render.child import child
from gitops_ctl.render.patches import patched
from gitops_ctl.render.renderer import Pass, Rendered, Renderer

# A quota on requests refuses a pod that has none.
_DEFAULT_REQUESTS = {"cpu": "50m", "memory": "64Mi"}


def child_keys(key: Key) -> list[Key]:
    return [DEPLOYMENT.key(key.namespace, key.name), SERVICE.key(key.namespace, key.name)]


def reads(site: Object) -> list[Key]:
    """The ConfigMaps and Secrets that the site's pods read."""
    return pod.reads(_deployment(site))


def children(site: Object, contents: Mapping[Key, str]) -> list[Object]:
    """`contents` has a digest for each ConfigMap and Secret in Git. Pods roll when one they read changes."""
    deployment = _deployment(site)
    if read := {f"{key.kind}/{key.name}": contents[key] for key in pod.reads(deployment) if key in contents}:
        spec = deployment["spec"]
        spec["template"] = well_known.annotated(spec["template"], {well_known.CONFIG_DIGEST: digest(read)})
    return [deployment, _service(site)]


class _Outcome(NamedTuple):
    children: Mapping[Key, Object | None]
    contents: dict[Key, str | None]  # the digests of what its pods read, when it was rendered
    problem: Problem | None = None


def _expand(run: Pass) -> Iterator[Rendered]:
    def render(site: Object) -> _Outcome:
        try:
            rendered = children(site, run.contents)
        except SpecError as error:
            return _Outcome(dict.fromkeys(child_keys(Key.of(site))), {}, error.problem)
        contents = {key: run.contents.get(key) for key in pod.reads(rendered[0])}
        return _Outcome({Key.of(each): each for each in rendered}, contents)

    def is_valid(last: _Outcome) -> bool:
        return not last.contents or all(run.contents.get(key) == was for key, was in last.contents.items())

    for key, site in run.specs[WEBSITE].items():
        outcome = run.memo.call(key, render, site, is_valid=is_valid)
        if outcome.problem:
            run.faults.append(run.fault(key, outcome.problem))
        yield Rendered(run.sources(key), outcome.children)


RENDERER = Renderer(_expand, child_keys)


def _deployment(site: Object) -> Object:
    metadata, spec = site["metadata"], site["spec"]
    labels = _labels(site)
    selector = spec.get("selector") or labels
    template = {
        "metadata": {"labels": {**labels, **selector}},
        "spec": {
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [_container(spec)],
        },
    }
    deployment = child(
        DEPLOYMENT.key(metadata.get("namespace", ""), metadata["name"]),
        labels,
        spec={
            "replicas": spec.get("replicas", DEFAULT_REPLICAS),
            "selector": {"matchLabels": dict(selector)},
            "template": template,
        },
    )
    if operations := spec.get("patches", {}).get("deployment"):
        deployment = _patched(deployment, operations, "deployment")
        for container in pod.containers(deployment):
            resources = container.get("resources", {})
            resources |= {
                side: amounts(resources[side]) for side in ("requests", "limits") if side in resources
            }
    return deployment


def _container(spec: Object) -> Object:
    container = {
        "name": "web",
        "image": spec["image"],
        "ports": [{"name": "http", "containerPort": spec.get("port", DEFAULT_PORT), "protocol": "TCP"}],
        "resources": _resources(spec.get("resources", {})),
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    if spec.get("env"):
        container["env"] = [_variable(each) for each in spec["env"]]
    if spec.get("envFrom"):
        container["envFrom"] = spec["envFrom"]
    if "readinessPath" in spec:
        container["readinessProbe"] = {"httpGet": {"path": spec["readinessPath"], "port": "http"}}
    return container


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


def _resources(given: Object) -> Object:
    requests = {**_DEFAULT_REQUESTS, **amounts(given.get("requests", {}))}
    if not given.get("limits"):
        return {"requests": requests}
    limits = amounts(given["limits"])
    for name in (_DEFAULT_REQUESTS.keys() & limits.keys()) - given.get("requests", {}).keys():
        requests[name] = min(requests[name], limits[name], key=parse)
    return {"requests": requests, "limits": limits}


def _service(site: Object) -> Object:
    metadata, spec = site["metadata"], site["spec"]
    labels = _labels(site)
    # By number: the pods of an adopted Deployment have no port named `http` until they have rolled.
    port = {"name": "http", "port": 80, "targetPort": spec.get("port", DEFAULT_PORT), "protocol": "TCP"}
    service = child(
        SERVICE.key(metadata.get("namespace", ""), metadata["name"]),
        labels,
        spec={"selector": dict(spec.get("selector") or labels), "ports": [port]},
    )
    operations = spec.get("patches", {}).get("service")
    return _patched(service, operations, "service") if operations else service


def _labels(site: Object) -> dict[str, str]:
    return {
        "app.kubernetes.io/name": "website",
        "app.kubernetes.io/instance": site["metadata"]["name"],
        well_known.MANAGED_BY: well_known.TOOL,
    }


def _patched(obj: Object, operations: list[Object], field: str) -> Object:
    from gitops_ctl.render.patch_guard import fault  # its many structs take a while to define

    return patched(obj, operations, ("spec", "patches", field), partial(fault, obj))
