"""Whether a namespace's objects fit its ResourceQuotas and LimitRanges. Amounts are in thousandths."""

from collections import Counter
from collections.abc import Iterator, Mapping
from math import ceil
from typing import Any, NamedTuple

from gitops_ctl.api.known_kinds import plural
from gitops_ctl.check.faults import ObjectFault
from gitops_ctl.check.limit_ranges import Amounts, LimitRanges, stated
from gitops_ctl.check.workloads import containers, items, pod_spec, thousandths
from gitops_ctl.model.builtin import (
    AUTOSCALER,
    DEPLOYMENT,
    LIMIT_RANGE,
    RESOURCE_QUOTA,
    SERVICE,
    VOLUME_CLAIM,
)
from gitops_ctl.model.diagnostics import FieldPath, Problem
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.nested import dig
from gitops_ctl.model.quantity import canonical

_ONE = 1000
# A quota on one of these refuses every pod with a container that does not set it.
_MANDATORY = ("requests.cpu", "requests.memory", "limits.cpu", "limits.memory")
_COUNTED_BY_NAME = (
    *("pods", "services", "configmaps", "secrets"),
    *("persistentvolumeclaims", "replicationcontrollers", "resourcequotas"),
)


class _Workload(NamedTuple):
    key: Key
    replica: Amounts  # one pod, with its claims
    replicas: int  # that always run
    further: int  # that run at times: a rollout's surge, or a Job's pod
    autoscaler: tuple[Key, int] | None  # with the replicas that it may add
    unset: dict[FieldPath, list[str]]  # each container's `resources`, with the mandatory ones that it lacks


def quota_faults(objects: Mapping[Key, Object]) -> Iterator[ObjectFault]:
    """`objects` are one namespace's, and their fields have the right types."""
    ranges = LimitRanges({key: obj for key, obj in objects.items() if key.group_kind == LIMIT_RANGE})
    autoscalers = {
        (dig(obj, "spec", "scaleTargetRef", "kind"), dig(obj, "spec", "scaleTargetRef", "name")): key
        for key, obj in objects.items()
        if key.group_kind == AUTOSCALER
    }
    workloads, usage = [], {}
    for key, obj in objects.items():
        problems: list[Problem] = []
        usage[key] = _own_usage(key, obj, ranges, problems)
        if found := pod_spec(key, obj):
            scaler = autoscalers.get((key.kind, key.name))
            workload = _workload(
                key, obj, *found, ranges, scaler and (scaler, objects[scaler]["spec"]), problems
            )
            workloads.append(workload)
            usage[key] |= {name: amount * workload.replicas for name, amount in workload.replica.items()}
        yield from (ObjectFault(key, problem) for problem in problems)
    for key, obj in objects.items():
        # A quota with scopes counts only some pods, and is left to the server.
        if key.group_kind == RESOURCE_QUOTA and not (
            dig(obj, "spec", "scopes") or dig(obj, "spec", "scopeSelector")
        ):
            entries = dig(obj, "spec", "hard") or {}
            yield from _lacking(key, set(map(_resource, entries)), workloads)
            faults = (
                each for name in entries for each in _entry_faults(key, name, entries[name], usage, workloads)
            )
            yield from {(each.key, each.problem.path): each for each in faults}.values()


def _under(at: FieldPath, problems: Iterator[Problem]) -> list[Problem]:
    return [each._replace(path=at + each.path) for each in problems]


def _own_usage(key: Key, obj: Object, ranges: LimitRanges, problems: list[Problem]) -> Amounts:
    """What the object counts for by itself, without its pods."""
    usage = {f"count/{plural(key.kind)}.{key.group}".removesuffix("."): _ONE}
    if key.group_kind == VOLUME_CLAIM:
        usage |= _claim(obj, (), ranges, problems)
    elif key.group_kind == SERVICE and (kind := dig(obj, "spec", "type")) in ("NodePort", "LoadBalancer"):
        usage["services.loadbalancers"] = _ONE * (kind == "LoadBalancer")
        if obj["spec"].get("allocateLoadBalancerNodePorts") is not False:
            usage["services.nodeports"] = _ONE * len(obj["spec"].get("ports", ()))
    return usage


def _claim(claim: Object, at: FieldPath, ranges: LimitRanges, problems: list[Problem]) -> Amounts:
    size = thousandths(dig(claim, "spec", "resources", "requests", "storage") or 0)
    usage = {"count/persistentvolumeclaims": _ONE, "requests.storage": size}
    problems += _under((*at, "spec", "resources"), ranges.problems(VOLUME_CLAIM.kind, usage))
    if storage_class := dig(claim, "spec", "storageClassName"):
        prefix = f"{storage_class}.storageclass.storage.k8s.io"
        usage |= {f"{prefix}/persistentvolumeclaims": _ONE, f"{prefix}/requests.storage": size}
    return usage


def _workload(
    key: Key,
    obj: Object,
    at: FieldPath,
    pod: Object,
    ranges: LimitRanges,
    autoscaler: tuple[Key, Object] | None,
    problems: list[Problem],
) -> _Workload:
    replica, unset = _pod(pod, at, ranges, problems)
    claims = items(obj, "spec", "volumeClaimTemplates")
    for path, volume in items(pod, "volumes"):
        if template := dig(volume, "ephemeral", "volumeClaimTemplate"):
            claims.append(((*at, *path, "ephemeral", "volumeClaimTemplate"), template))
    for path, claim in claims:
        replica.update(_claim(claim, path, ranges, problems))
    spec = obj["spec"]
    if key.group == "batch":
        return _Workload(key, replica, 0, 0 if spec.get("suspend") else 1, None, unset)
    replicas, growth = spec.get("replicas", 1), None  # a DaemonSet has at least one pod
    if autoscaler:
        replicas = autoscaler[1].get("minReplicas", 1)
        growth = autoscaler[0], autoscaler[1].get("maxReplicas", replicas) - replicas
    surge = _surge(spec.get("strategy", {}), replicas) if key.group_kind == DEPLOYMENT else 0
    return _Workload(key, replica, replicas, surge, growth, unset)


def _pod(
    pod: Object, at: FieldPath, ranges: LimitRanges, problems: list[Problem]
) -> tuple[Counter[str], dict[FieldPath, list[str]]]:
    running: Counter[str] = Counter()
    starting: Amounts = {}
    unset: dict[FieldPath, list[str]] = {}
    for path, container in containers(pod):
        resources, own = (*at, *path, "resources"), stated(container.get("resources", {}))
        problems += _under(resources, ranges.container_problems(own))
        needs = ranges.defaults | own
        unset[resources] = [name for name in _MANDATORY if name not in needs]
        # Init containers run one at a time, beside the sidecars that came before them.
        alone = path[0] == "initContainers" and container.get("restartPolicy") != "Always"
        for name, amount in needs.items():
            if alone:
                starting[name] = max(starting.get(name, 0), running[name] + amount)
            else:
                running[name] += amount
    for name, amount in starting.items():
        running[name] = max(running[name], amount)
    if shared := pod.get("resources"):  # the pod's own amounts replace its containers'
        for name, amount in stated(shared).items():
            side, _, resource = name.partition(".")
            running[name] = amount if resource in shared.get(side, ()) else running[name] or amount
        unset = {}
    problems += (each._replace(path=(*at, "containers")) for each in ranges.problems("Pod", running))
    running["count/pods"] = _ONE
    return running, unset


def _surge(strategy: Object, replicas: int) -> int:
    if strategy.get("type") == "Recreate":
        return 0
    surge = strategy.get("rollingUpdate", {}).get("maxSurge", "25%")
    return min(replicas, surge if type(surge) is int else ceil(thousandths(surge[:-1]) * replicas / 100_000))


def _resource(name: str) -> str:
    """One spelling for what a quota can name in two."""
    if name in _COUNTED_BY_NAME:
        return f"count/{name}"
    return (
        f"requests.{name}"
        if name in ("cpu", "memory", "ephemeral-storage") or name.startswith("hugepages-")
        else name
    )


def _lacking(quota: Key, limited: set[str], workloads: list[_Workload]) -> Iterator[ObjectFault]:
    """The containers that leave out an amount which the quota limits."""
    for each in workloads:
        for path, unset in each.unset.items() if each.replicas or each.further else ():
            if names := " or ".join(name for name in unset if name in limited):
                message = f"this container has no {names}, so the namespace's quota refuses its pods"
                hint = "add to its `resources`, or set defaults in a LimitRange"
                yield ObjectFault(each.key, Problem(path, message, hint, check="quota"), other=quota)


def _entry_faults(
    quota: Key, name: str, hard: Any, usage: Mapping[Key, Amounts], workloads: list[_Workload]
) -> Iterator[ObjectFault]:
    """The faults against one entry of a quota."""
    resource, room = _resource(name), thousandths(hard)
    total = sum(each.get(resource, 0) for each in usage.values())
    entry = ("spec", "hard", name)

    def excess(path: FieldPath, lead: str, amount: int, hint: str) -> Problem:
        message = f"{lead} {_shown(amount, str(hard))} of {name}, but the quota is {hard}"
        return Problem(path, message, hint, check="quota")

    if total > room:
        largest = max(usage, key=lambda key: (usage[key].get(resource, 0), key))
        hint = f"raise the quota, or ask for less; {largest} takes the most"
        yield ObjectFault(
            quota, excess(entry, f"namespace {quota.namespace} needs", total, hint), other=largest
        )
        return
    surges = []
    for each in workloads:
        amount = each.replica.get(resource, 0)
        if each.autoscaler and (most := total + amount * each.autoscaler[1]) > room:
            lead = "at this maximum the namespace needs"
            problem = excess(("spec", "maxReplicas"), lead, most, "lower the maximum, or raise the quota")
            yield ObjectFault(each.autoscaler[0], problem, "warning", quota)
        if each.further and amount > room:
            problem = excess(("spec",), "one of its pods needs", amount, "ask for less, or raise the quota")
            yield ObjectFault(each.key, problem, other=quota)
        elif total + amount * each.further > room:
            surges.append((total + amount * each.further, each.key))
    if surges:
        most, key = max(surges)
        lead = f"during a {'run' if key.group == 'batch' else 'rollout'} of {key} the namespace needs"
        yield ObjectFault(
            quota, excess(entry, lead, most, "raise the quota, or it may stall"), "warning", key
        )


def _shown(amount: int, like: str) -> str:
    """The amount, in binary units if the quota is."""
    return canonical(f"{-(-amount // 1024_000)}Ki" if like.endswith("i") else f"{amount}m")
