"""The API server's rules that compare one value with another, which JSON Schema cannot say.

A rule gets a value whose fields have the right types and are not null, though any may be missing.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from ipaddress import ip_network
from typing import Any

from gitops_ctl.api.hints import did_you_mean
from gitops_ctl.api.names import DNS_LABEL, LABEL_RULE
from gitops_ctl.check.cron import schedule_fault
from gitops_ctl.check.workloads import containers, thousandths
from gitops_ctl.model.diagnostics import FieldPath, Problem
from gitops_ctl.model.identity import Object
from gitops_ctl.model.nested import dig
from gitops_ctl.render.selectors import selects

Rule = Callable[[Any], Iterable[Problem]]

_MOST_DATA = 2**20
_MOST_ANNOTATIONS = 256 * 2**10
_SECRET_KEYS = {
    "kubernetes.io/tls": ("tls.crt", "tls.key"),
    "kubernetes.io/dockerconfigjson": (".dockerconfigjson",),
    "kubernetes.io/dockercfg": (".dockercfg",),
    "kubernetes.io/ssh-auth": ("ssh-privatekey",),
}


def _invalid(path: FieldPath, message: str, hint: str = "") -> Problem:
    return Problem(path, message, hint, check="schema")


def duplicates(keys: dict[str, Any]) -> Rule:
    """The rule that no two items of a list agree on these fields, given with their defaults. None: a set."""
    what = " and ".join(f"`{name}`" for name in keys) or "value"

    def rule(items: Any) -> Iterator[Problem]:
        if type(items) is not list or len(items) < 2:
            return
        if len(keys) == 1:
            ((name, default),) = keys.items()
            found = [item.get(name, default) if type(item) is dict else None for item in items]
        else:
            found = [
                repr([item.get(*key) for key in keys.items()] if keys and type(item) is dict else item)
                for item in items
            ]
        seen = set()
        for index, identity in enumerate(found):
            if identity is not None and type(identity) not in (dict, list):
                if identity in seen:
                    message = f"an earlier item of this list has the same {what}"
                    yield Problem(
                        (index, *list(keys)[:1]), message, "remove or rename one", check="duplicate"
                    )
                seen.add(identity)

    return rule


def _unique_port_names(owner: Object) -> Iterator[Problem]:
    if len(ports := owner.get("ports", ())) > 1:
        named = [{"name": port.get("name") or None} for port in ports]
        yield from (each._replace(path=("ports", *each.path)) for each in duplicates({"name": None})(named))


# Workloads


def _selector_matches_template(spec: Object) -> Iterator[Problem]:
    if (selector := spec.get("selector")) is None or "template" not in spec:
        return
    labels = dig(spec, "template", "metadata", "labels") or {}
    at = ("template", "metadata", "labels")
    terms = [
        {"key": "", "operator": "", "values": (), **each} for each in selector.get("matchExpressions", ())
    ]
    if not any(selector.values()):
        yield Problem(
            ("selector",), "the selector is empty", "list pod labels in `matchLabels`", check="selector"
        )
    elif not selects({**selector, "matchExpressions": terms}, labels):
        wrong = [name for name, value in selector.get("matchLabels", {}).items() if labels.get(name) != value]
        hint = f"give the pods the label `{wrong[0]}: {selector['matchLabels'][wrong[0]]}`" if wrong else ""
        message = "the selector does not match the pod template's labels"
        yield Problem((*at, *wrong[:1]), message, hint or "see `matchExpressions`", check="selector")


def _pod_problems(pod: Object, at: FieldPath, claims: Iterable[str] = ()) -> Iterator[Problem]:
    volumes = {*claims, *(each.get("name", "") for each in pod.get("volumes", ()))}
    starters = {each.get("name") for each in pod.get("initContainers", ())}
    for path, container in containers(pod):
        for field in ("volumeMounts", "volumeDevices"):
            for index, mount in enumerate(container.get(field, ())):
                if (name := mount.get("name")) and name not in volumes:
                    hint = did_you_mean(name, volumes) or "declare it under `volumes`"
                    where = (*at, *path, field, index, "name")
                    yield Problem(where, f"the pod has no volume `{name}`", hint, check="volume")
        if path[0] == "containers":
            if container.get("name", "") in starters:
                yield Problem((*at, *path, "name"), "an init container has the same name", check="duplicate")
        elif container.get("restartPolicy") != "Always":
            for field in container.keys() & {"livenessProbe", "readinessProbe", "startupProbe", "lifecycle"}:
                hint = "make it a sidecar, with `restartPolicy: Always`"
                yield _invalid((*at, *path, field), f"an init container cannot have `{field}`", hint)


def _pod(pod: Object) -> Iterator[Problem]:
    return _pod_problems(pod.get("spec", {}), ("spec",))


def _template(*restart_policies: str) -> Rule:
    """The rule for the spec of a workload whose pods may have these restart policies."""

    def rule(spec: Object) -> Iterator[Problem]:
        at = ("template", "spec")
        if (pod := dig(spec, *at)) is None:
            return
        claims = [dig(each, "metadata", "name") or "" for each in spec.get("volumeClaimTemplates", ())]
        yield from _pod_problems(pod, at, claims)
        if (pod.get("restartPolicy") or "Always") not in restart_policies:
            message = f"`restartPolicy` must be {' or '.join(restart_policies)} in this kind of workload"
            yield _invalid((*at, "restartPolicy"), message)
        if "activeDeadlineSeconds" in pod and "Always" in restart_policies:
            yield _invalid((*at, "activeDeadlineSeconds"), "only a Job's pods can have a deadline")

    return rule


def _probe_thresholds(container: Object) -> Iterator[Problem]:
    for probe in ("livenessProbe", "startupProbe"):
        if probe in container and container[probe].get("successThreshold", 1) > 1:
            yield _invalid((probe, "successThreshold"), f"`successThreshold` must be 1 in a `{probe}`")


def _requests_within_limits(resources: Object) -> Iterator[Problem]:
    limits = resources.get("limits", {})
    for name, request in resources.get("requests", {}).items():
        if "/" in name and "kubernetes.io/" not in name:
            if name not in limits or thousandths(request) != thousandths(limits[name]):
                message = f"the request for {name} needs an equal limit"
                yield Problem(("requests", name), message, "set only the limit", check="resources")
        elif name in limits and thousandths(request) > thousandths(limits[name]):
            message = f"the {name} request must not be above its limit"
            yield Problem(
                ("requests", name), message, "lower the request or raise the limit", check="resources"
            )


def _whole_bytes(resources: Object) -> Iterator[Problem]:
    for side in ("requests", "limits"):
        # The server prints 1.2Gi as 1288490188800m, so only a small amount is a slip.
        if (memory := resources.get(side, {}).get("memory")) and 0 < thousandths(memory) < 10**8:
            number = str(memory).strip().removesuffix("m")
            if number.replace(".", "").isdigit():
                message = "this is a tiny amount of memory: with no unit it is bytes, and `m` is thousandths"
                yield Problem((side, "memory"), message, f"did you mean `{number}Mi`?", check="units")


def _schedule(spec: Object) -> Iterator[Problem]:
    if spec.get("schedule") and (fault := schedule_fault(spec["schedule"])):
        yield Problem(("schedule",), *fault, check="schedule")
    if "timeZone" in spec and (zones := _time_zones()) and spec["timeZone"] not in zones:
        hint = did_you_mean(spec["timeZone"], zones) or "use a name like Europe/Paris"
        yield Problem(("timeZone",), "unknown time zone", hint, check="schedule")


@cache
def _time_zones() -> set[str]:
    """Empty on a machine with no time zone database."""
    from zoneinfo import available_timezones

    return available_timezones()


def _in_order(lower: str, upper: str) -> Rule:
    def rule(spec: Object) -> Iterator[Problem]:
        if type(spec.get(lower)) is int and upper in spec and spec[lower] > spec[upper]:
            yield _invalid((upper,), f"`{upper}` must not be below `{lower}`")

    return rule


def _short_name(longest: int, *, dots: bool = False) -> Rule:
    def rule(obj: Object) -> Iterator[Problem]:
        name = obj["metadata"].get("name", "")
        if len(name) > longest:
            yield _invalid(("metadata", "name"), f"a {obj['kind']}'s name has at most {longest} characters")
        elif not dots and not DNS_LABEL.fullmatch(name):
            yield _invalid(("metadata", "name"), f"this is not a valid name for a {obj['kind']}", LABEL_RULE)

    return rule


# Data


def _bytes(values: Iterable[str]) -> int:
    return sum(len(each) if each.isascii() else len(each.encode(errors="replace")) for each in values)


def _data_size(obj: Object) -> Iterator[Problem]:
    text, encoded = ("stringData", "data") if obj["kind"] == "Secret" else ("data", "binaryData")
    size = _bytes(obj.get(text, {}).values())
    size += sum(len(each.replace("\n", "").rstrip("=")) * 3 // 4 for each in obj.get(encoded, {}).values())
    if size > _MOST_DATA:
        message = f"this {obj['kind']} holds {size:,} bytes; the most allowed is {_MOST_DATA:,} (1 MiB)"
        yield Problem(("data",), message, "split it, or put the files in an image or a volume", check="size")


def _annotations_size(metadata: Object) -> Iterator[Problem]:
    if (found := metadata.get("annotations")) and _bytes((*found, *found.values())) > _MOST_ANNOTATIONS:
        yield Problem(("annotations",), "the annotations are over 256 KiB in all", check="size")


def _secret_keys(secret: Object) -> Iterator[Problem]:
    for key in _SECRET_KEYS.get(secret.get("type", ""), ()):
        if key not in secret.get("data", ()) and key not in secret.get("stringData", ()):
            yield _invalid(("type",), f"a Secret of this type needs the key `{key}`")


# Networking


def _service_ports(spec: Object) -> Iterator[Problem]:
    ports = spec.get("ports", ())
    is_headless = "None" in (spec.get("clusterIP"), *spec.get("clusterIPs", ()))
    if not ports and not is_headless and spec.get("type") != "ExternalName":
        yield _invalid(("ports",), "`ports` is required", "only a headless or ExternalName Service has none")
    is_internal = (spec.get("type") or "ClusterIP") == "ClusterIP"
    for index, port in enumerate(ports):
        if len(ports) > 1 and not port.get("name"):
            yield _invalid(("ports", index), "each port needs a `name` when there are several")
        if port.get("nodePort") and is_internal:
            yield _invalid(
                ("ports", index, "nodePort"), "a ClusterIP Service has no `nodePort`", "set `type`"
            )
    if spec.get("externalTrafficPolicy") and is_internal and not spec.get("externalIPs"):
        yield _invalid(
            ("externalTrafficPolicy",), "a ClusterIP Service has no external traffic", "set `type`"
        )


def _address_ranges(block: Object) -> Iterator[Problem]:
    listed: list[tuple[FieldPath, str]] = [(("cidr",), block["cidr"])] if block.get("cidr") else []
    listed += ((("except", index), each) for index, each in enumerate(block.get("except", ())))
    whole = None
    for path, text in listed:
        try:
            # The server takes leading zeros, and Python does not.
            network = ip_network(re.sub(r"\b0+(?=\d)", "", text) if "/" in text else "", strict=False)
        except ValueError:
            yield _invalid(path, "this is not an address range", "write it like 10.0.0.0/8")
            continue
        if path == ("cidr",):
            whole = network
        elif whole and not (network.network_address in whole and network.prefixlen > whole.prefixlen):
            yield _invalid(path, "an exception must be a smaller range inside `cidr`")


# Limits, access and extension


def _limit_order(item: Object) -> Iterator[Problem]:
    sides = [side for side in ("min", "defaultRequest", "default", "max") if side in item]
    for index, lower in enumerate(sides):
        for upper in sides[index + 1 :]:
            for name in sorted(item[lower].keys() & item[upper].keys()):
                if thousandths(item[lower][name]) > thousandths(item[upper][name]):
                    yield Problem((lower, name), f"`{lower}` must not be above `{upper}`", check="resources")


def _role_rules(role: Object) -> Iterator[Problem]:
    for index, rule in enumerate(role.get("rules", ())):
        if rule.get("nonResourceURLs"):
            yield _invalid(
                ("rules", index, "nonResourceURLs"), "only a ClusterRole can grant `nonResourceURLs`"
            )


def _cluster_binding(binding: Object) -> Iterator[Problem]:
    if dig(binding, "roleRef", "kind") == "Role":
        yield _invalid(("roleRef", "kind"), "a ClusterRoleBinding can bind only a ClusterRole")
    for index, subject in enumerate(binding.get("subjects", ())):
        if subject.get("kind") == "ServiceAccount" and not subject.get("namespace"):
            yield _invalid(("subjects", index), "a ServiceAccount needs its `namespace` here")


def _crd(crd: Object) -> Iterator[Problem]:
    plural, group = dig(crd, "spec", "names", "plural"), dig(crd, "spec", "group")
    if plural and group and crd["metadata"].get("name") != f"{plural}.{group}":
        yield _invalid(("metadata", "name"), f"this CRD must be named `{plural}.{group}`")
    if (versions := dig(crd, "spec", "versions")) and sum(each.get("storage", 0) for each in versions) != 1:
        yield _invalid(("spec", "versions"), "exactly one version must have `storage: true`")


_LONG_RUNNING = (_selector_matches_template, _template("Always"))
RULES: dict[str, tuple[Rule, ...]] = {
    "meta.ObjectMeta": (_annotations_size,),
    "core.Pod": (_pod,),
    "core.Container": (_unique_port_names, _probe_thresholds),
    "core.ResourceRequirements": (_requests_within_limits, _whole_bytes),
    "core.ReplicationControllerSpec": (_template("Always"),),
    **{
        f"apps.{kind}Spec": _LONG_RUNNING for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")
    },
    "apps.StatefulSet": (_short_name(63),),
    "batch.JobSpec": (_template("OnFailure", "Never"),),
    "batch.CronJob": (_short_name(52, dots=True),),
    "batch.CronJobSpec": (_schedule,),
    "autoscaling.HorizontalPodAutoscalerSpec": (_in_order("minReplicas", "maxReplicas"),),
    "core.ConfigMap": (_data_size,),
    "core.Secret": (_data_size, _secret_keys),
    "core.Service": (_short_name(63),),
    "core.ServiceSpec": (_service_ports, _unique_port_names),
    "networking.NetworkPolicyPort": (_in_order("port", "endPort"),),
    "networking.IPBlock": (_address_ranges,),
    "core.LimitRangeItem": (_limit_order,),
    "rbac.Role": (_role_rules,),
    "rbac.ClusterRoleBinding": (_cluster_binding,),
    "apiextensions.CustomResourceDefinition": (_crd,),
}
"""By the `title` of a type's schema."""
