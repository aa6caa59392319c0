"""Warns of references that lead to nothing in the repo. The cluster may still have the object."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

from gitops_ctl.api.hints import did_you_mean
from gitops_ctl.api.known_kinds import BUILT_IN
from gitops_ctl.api.website import HTTP_ROUTE, INGRESS
from gitops_ctl.check.faults import ObjectFault
from gitops_ctl.check.workloads import POD_AT, Use, items, uses
from gitops_ctl.model.builtin import SECRET, SERVICE, STATEFUL_SET, VOLUME_CLAIM
from gitops_ctl.model.deletion import is_in_every_namespace
from gitops_ctl.model.diagnostics import FieldPath, Problem
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.nested import dig

# Labels that Kubernetes adds to a workload's pods.
_ADDED_LABELS = ("statefulset.kubernetes.io/", "apps.kubernetes.io/", "batch.kubernetes.io/", "job-name")
_DATA_FIELDS = ("data", "binaryData", "stringData")
_TOKEN_TYPE = "/service-account-token"
_MOST_GUESSES = 20
_MOST_CANDIDATES = 1000


def reference_faults(
    objects: Mapping[Key, Object], may_exist: Callable[[Key], bool]
) -> Iterator[ObjectFault]:
    """`objects` are one namespace's. `may_exist` is true of one that a broken file may declare."""
    operated = _operated_names(objects)
    guesses = 0
    for key, obj in objects.items():
        for used, path, entry, optional in _uses(key, obj):
            if optional:
                continue
            if target := objects.get(used):
                if entry and not any(entry in target.get(field, ()) for field in _DATA_FIELDS):
                    if used.group_kind == SECRET and target.get("type", "").endswith(_TOKEN_TYPE):
                        continue  # Kubernetes fills it in
                    hint = did_you_mean(entry, target.get("data", ())) or "add it, or set `optional: true`"
                    problem = Problem(path, f"{used} has no key `{entry}`", hint, check="reference")
                    yield ObjectFault(key, problem, "warning", used)
            elif not (entry or used.name in operated or _is_automatic(used, objects) or may_exist(used)):
                guesses += 1
                names = (each.name for each in objects if each.collection == used.collection)
                hint = (
                    did_you_mean(used.name, islice(names, _MOST_CANDIDATES))
                    if guesses <= _MOST_GUESSES
                    else ""
                )
                message = f"the repo does not declare {used}"
                problem = Problem(
                    path, message, hint or "declare it, unless something else makes it", check="reference"
                )
                yield ObjectFault(key, problem, "warning")
    yield from _idle_services(objects, operated)


def _uses(key: Key, obj: Object) -> Iterator[Use]:
    if key.group_kind in POD_AT:
        yield from uses(key, obj)
    elif key.group_kind == INGRESS:
        backends: list[tuple[FieldPath, Any]] = [
            (("spec", "defaultBackend"), dig(obj, "spec", "defaultBackend"))
        ]
        for at, rule in items(obj, "spec", "rules"):
            backends += (
                ((*at, *path, "backend"), each.get("backend")) for path, each in items(rule, "http", "paths")
            )
        for at, backend in backends:
            # With the port `use-annotation`, the name is an action of AWS's load balancer controller.
            service = dig(backend, "service")
            if (name := dig(service, "name")) and dig(service, "port", "name") != "use-annotation":
                yield Use(SERVICE.key(key.namespace, name), (*at, "service", "name"))
    elif key.group == HTTP_ROUTE.group:
        for at, rule in items(obj, "spec", "rules"):
            for path, backend in items(rule, "backendRefs"):
                is_local = dig(backend, "namespace") in (None, key.namespace)
                if (
                    is_local
                    and dig(backend, "kind") in (None, "Service")
                    and type(name := dig(backend, "name")) is str
                ):
                    yield Use(SERVICE.key(key.namespace, name), (*at, *path, "name"))


def _operated_names(objects: Mapping[Key, Object]) -> set[str]:
    """Names that an operator probably gives to what it makes for a custom resource, such as a Certificate."""
    names = set()
    for key, obj in objects.items():
        if key.group_kind not in BUILT_IN and key.group != HTTP_ROUTE.group:
            names |= {key.name, str(dig(obj, "spec", "secretName")), str(dig(obj, "spec", "target", "name"))}
    return names


def _is_automatic(key: Key, objects: Mapping[Key, Object]) -> bool:
    if key.group_kind != VOLUME_CLAIM:
        return is_in_every_namespace(key)
    stem = key.name.rpartition("-")[0]  # a StatefulSet's claims are named template-set-ordinal
    owners = (stem[index + 1 :] for index, character in enumerate(stem) if character == "-")
    return any(STATEFUL_SET.key(key.namespace, name) in objects for name in owners)


def _idle_services(objects: Mapping[Key, Object], operated: set[str]) -> Iterator[ObjectFault]:
    labelled: dict[tuple[str, str], set[Key]] = defaultdict(set)
    for key, obj in objects.items():
        if (at := POD_AT.get(key.group_kind)) is not None:
            for label in (dig(obj, *at, "metadata", "labels") or {}).items():
                labelled[label].add(key)
    for key, obj in objects.items():
        if key.group_kind != SERVICE or dig(obj, "spec", "type") == "ExternalName":
            continue
        selector = dig(obj, "spec", "selector") or {}
        wanted = [label for label in selector.items() if not label[0].startswith(_ADDED_LABELS)]
        holders = sorted((labelled.get(label, set()) for label in wanted), key=len)
        if holders and not set.intersection(*holders) and operated.isdisjoint(selector.values()):
            absent = [label for label in wanted if label not in labelled][:1]
            hint = (
                "no pod has the label `{}: {}`".format(*absent[0])
                if absent
                else "no pod has all these labels"
            )
            path = ("spec", "selector", *(name for name, _ in absent))
            problem = Problem(
                path, "this Service selects no pod that the repo declares", hint, check="service-selector"
            )
            yield ObjectFault(key, problem, "warning")
