"""A Website's children: its Deployment, and the objects that its fields ask for."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from gitops_ctl.api.kinds import WEBSITE
from gitops_ctl.api.resources import amounts
from gitops_ctl.api.website import (
    DEFAULT_PORT,
    DEFAULT_REPLICAS,
    DISRUPTION_BUDGET,
    HTTP_ROUTE,
    INGRESS,
    KIND,
)
from gitops_ctl.api.website_parts import DEFAULT_CPU_PERCENT, DEFAULT_MIN_PODS
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import AUTOSCALER, DEPLOYMENT, JOB, SERVICE
from gitops_ctl.model.diagnostics import Problem, SpecError
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.render import migration, pod, routes
from gitops_ctl.render.child import child
from gitops_ctl.render.deployment import deployment_spec
from gitops_ctl.render.faults import SpecFault
from gitops_ctl.render.patches import patched
from gitops_ctl.render.renderer import Pass, Rendered, Renderer

PORT_NAME = "http"  # of the Service's port


def child_keys(key: Key) -> list[Key]:
    """Every child has the site's name, except a migration Job."""
    return [kind.key(key.namespace, key.name) for kind in KIND.child_kinds if kind != JOB]


def expected_children(site: Object) -> list[Key]:
    """The children that the site's fields ask for. A migration Job is not one: it may go once it has run."""
    metadata, spec = site["metadata"], site["spec"]
    kinds = [DEPLOYMENT] if spec.get("worker") else [DEPLOYMENT, SERVICE]
    if "expose" in spec:
        kinds.append(HTTP_ROUTE if "gateway" in spec["expose"] else INGRESS)
    if "autoscale" in spec:
        kinds.append(AUTOSCALER)
    if spec.get("highlyAvailable"):
        kinds.append(DISRUPTION_BUDGET)
    return [kind.key(metadata.get("namespace", ""), metadata["name"]) for kind in kinds]


def reads(site: Object) -> list[Key]:
    """The ConfigMaps and Secrets that the site's pods read."""
    return pod.reads(_deployment(expected_children(site)[0], site["spec"]))


def children(site: Object, contents: Mapping[Key, str]) -> list[Object]:
    """The Deployment comes first, and a migration Job last.

    `contents` has a digest for each ConfigMap and Secret in Git. Pods roll when one that they read changes.
    """
    return list(_render(site, contents)[0].values())


def _render(site: Object, contents: Mapping[Key, str]) -> tuple[dict[Key, Object], list[Key]]:
    """The children by key, and the ConfigMaps and Secrets that the pods read."""
    spec = site["spec"]
    key, *others = expected_children(site)
    deployment = _deployment(key, spec)
    read = pod.reads(deployment)
    if digests := {f"{each.kind}/{each.name}": contents[each] for each in read if each in contents}:
        template = deployment["spec"]["template"]
        deployment["spec"]["template"] = well_known.annotated(
            template, {well_known.CONFIG_DIGEST: digest(digests)}
        )
    rendered = {key: deployment}
    for other in others:
        rendered[other] = _BUILDERS[other.group_kind](other, spec)
    if "migrate" in spec:
        job = migration.job(key, spec["migrate"], deployment, _labels(key))
        rendered[Key.of(job)] = job
    return rendered, read


def _deployment(key: Key, spec: Object) -> Object:
    labels = _labels(key)
    deployment = child(key, labels, spec=deployment_spec(spec, labels))
    if operations := spec.get("patches", {}).get("deployment"):
        deployment = _patched(deployment, operations, "deployment")
        for container in pod.containers(deployment):
            resources = container.get("resources", {})
            resources |= {
                side: amounts(resources[side]) for side in ("requests", "limits") if side in resources
            }
    return deployment


def _service(key: Key, spec: Object) -> Object:
    labels = _labels(key)
    # By number: the pods of an adopted Deployment have no port named `http` until they have rolled.
    port = {
        "name": PORT_NAME,
        "port": routes.SERVICE_PORT,
        "targetPort": spec.get("port", DEFAULT_PORT),
        "protocol": "TCP",
    }
    service = child(key, labels, spec={"selector": spec.get("selector") or labels, "ports": [port]})
    operations = spec.get("patches", {}).get("service")
    return _patched(service, operations, "service") if operations else service


def _ingress(key: Key, spec: Object) -> Object:
    return _route(key, spec, routes.ingress_spec(key.name, spec["expose"]))


def _http_route(key: Key, spec: Object) -> Object:
    return _route(key, spec, routes.http_route_spec(key.name, spec["expose"]))


def _route(key: Key, spec: Object, route_spec: Object) -> Object:
    route = child(key, _labels(key), spec=route_spec)
    annotations = spec["expose"].get("annotations")
    return well_known.annotated(route, annotations) if annotations else route


def _autoscaler(key: Key, spec: Object) -> Object:
    autoscale = spec["autoscale"]
    target = {"type": "Utilization", "averageUtilization": autoscale.get("cpu", DEFAULT_CPU_PERCENT)}
    autoscaler = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": DEPLOYMENT.kind, "name": key.name},
        "minReplicas": autoscale.get("min", DEFAULT_MIN_PODS),
        "maxReplicas": autoscale["max"],
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
    }
    return child(key, _labels(key), version="v2", spec=autoscaler)


def _disruption_budget(key: Key, spec: Object) -> Object:
    labels = _labels(key)
    # Neither a single pod nor pods that crash can block a node's drain.
    budget = {
        "selector": {"matchLabels": dict(spec.get("selector") or labels)},
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }
    return child(key, labels, spec=budget)


_BUILDERS = {
    SERVICE: _service,
    INGRESS: _ingress,
    HTTP_ROUTE: _http_route,
    AUTOSCALER: _autoscaler,
    DISRUPTION_BUDGET: _disruption_budget,
}


def _labels(key: Key) -> dict[str, str]:
    return {
        "app.kubernetes.io/name": "website",
        "app.kubernetes.io/instance": key.name,
        well_known.MANAGED_BY: well_known.TOOL,
    }


def _patched(obj: Object, operations: list[Object], field: str) -> Object:
    from gitops_ctl.render.patch_guard import fault  # its many structs take a while to define

    return patched(obj, operations, ("spec", "patches", field), partial(fault, obj))


class _Outcome(NamedTuple):
    children: Mapping[Key, Object | None]
    contents: dict[Key, str | None]  # the digests of what its pods read, when it was rendered
    problem: Problem | None = None


def _expand(run: Pass) -> Iterator[Rendered]:
    def render(site: Object) -> _Outcome:
        try:
            rendered, read = _render(site, run.contents)
        except SpecError as error:
            return _Outcome(dict.fromkeys(expected_children(site)), {}, error.problem)
        return _Outcome(rendered, {key: run.contents.get(key) for key in read} if read else {})

    def is_valid(last: _Outcome) -> bool:
        return not last.contents or all(run.contents.get(key) == was for key, was in last.contents.items())

    for key, site in run.specs[WEBSITE].items():
        outcome = run.memo.call(key, render, site, is_valid=is_valid)
        if outcome.problem:
            run.faults.append(run.fault(key, outcome.problem))
        # A bound site may well differ from its Release on purpose, such as one pod for staging.
        if key not in run.origins and (problem := _idle_field(site["spec"])):
            run.faults.append(SpecFault(key, problem, "warning", blocks_sync=False))
        yield Rendered(run.sources(key), outcome.children)


def _idle_field(spec: Object) -> Problem | None:
    """A field that cannot do what it says."""
    if "autoscale" in spec:
        if spec.get("replicas", DEFAULT_REPLICAS) != 1:
            return Problem(
                ("spec", "replicas"), "replicas has no effect with autoscale", "set `autoscale.min`"
            )
    elif spec.get("highlyAvailable") and spec.get("replicas", DEFAULT_REPLICAS) == 1:
        return Problem(("spec", "highlyAvailable"), "one pod cannot be highly available", "set `replicas: 2`")
    return None


RENDERER = Renderer(_expand, child_keys, expected_children)
