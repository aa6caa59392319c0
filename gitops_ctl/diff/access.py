"""The changes that alter who may do what, or who can reach what."""

from collections.abc import Iterator
from typing import Any

from gitops_ctl.api.team_namespace import POD_SECURITY
from gitops_ctl.diff.fields import Field
from gitops_ctl.diff.findings import Phrase, phrase
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import NAMESPACE, RBAC, SERVICE
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.nested import dig

_OUTSIDE = ("NodePort", "LoadBalancer")
_NETWORKING, _ADMISSION = "networking.k8s.io", "admissionregistration.k8s.io"
_GOVERNS = {
    GroupKind(_NETWORKING, "NetworkPolicy"): "network rules",
    GroupKind(_NETWORKING, "Ingress"): "routes from outside",
    GroupKind(f"gateway.{_NETWORKING}", "HTTPRoute"): "routes from outside",
    GroupKind(_ADMISSION, "MutatingWebhookConfiguration"): "admission rules",
    GroupKind(_ADMISSION, "ValidatingWebhookConfiguration"): "admission rules",
    GroupKind(_ADMISSION, "ValidatingAdmissionPolicy"): "admission rules",
    GroupKind(_ADMISSION, "ValidatingAdmissionPolicyBinding"): "admission rules",
}


def access_changes(
    key: Key, before: Object | None, after: Object | None, fields: list[Field]
) -> Iterator[Phrase]:
    if key.group == RBAC:
        yield from _bindings(before, after) if key.kind.endswith("Binding") else _roles(before, after, fields)
    elif key.group_kind == NAMESPACE:
        yield from _namespace(before, after) if after else ()
    elif key.group_kind == SERVICE:
        old, new = dig(before, "spec", "type"), dig(after, "spec", "type")
        if old != new and new in _OUTSIDE:
            yield phrase("reachable from outside the cluster, as a {}", new)
    elif governed := _GOVERNS.get(key.group_kind):
        if not (before and after):
            yield phrase(f"{governed} are {'added' if after else 'removed'}")
        elif any(not field.under("metadata") for field in fields):
            yield phrase(f"{governed} change")
    else:
        for field in fields:
            if field.path[-2:] == ("spec", "serviceAccountName"):
                yield phrase("pods run as service account {}", field.after or "default")


def _bindings(before: Object | None, after: Object | None) -> Iterator[Phrase]:
    old, new = _grants(before), _grants(after)
    yield from (phrase("{} gains {}", *grant) for grant in sorted(new - old))
    yield from (phrase("{} loses {}", *grant) for grant in sorted(old - new))


def _grants(binding: Object | None) -> set[tuple[str, str]]:
    role = _named(dig(binding, "roleRef"))
    return {(_named(subject), role) for subject in _listed(dig(binding, "subjects"))}


def _named(reference: Any) -> str:
    return "/".join(str(part) for field in ("kind", "namespace", "name") if (part := dig(reference, field)))


def _roles(before: Object | None, after: Object | None, fields: list[Field]) -> Iterator[Phrase]:
    old, new = _rules(before), _rules(after)
    yield from (phrase("now allows {} on {}", *rule) for rule in sorted(new - old))
    yield from (phrase("no longer allows {} on {}", *rule) for rule in sorted(old - new))
    # A label can fold a ClusterRole's rules into `view`, `edit` or `admin`.
    if any(field.under("aggregationRule") or "aggregate-to-" in str(field) for field in fields):
        yield phrase("its aggregation with other roles changes")


def _rules(role: Object | None) -> set[tuple[str, str]]:
    return {(_joined(dig(rule, "verbs")), _targets(rule)) for rule in _listed(dig(role, "rules"))}


def _targets(rule: Any) -> str:
    text = _joined(dig(rule, "resources") or dig(rule, "nonResourceURLs"))
    if groups := _joined(dig(rule, "apiGroups")):
        text += f" in {groups}"
    if names := _joined(dig(rule, "resourceNames")):
        text += f" named {names}"
    return text


def _namespace(before: Object | None, after: Object) -> Iterator[Phrase]:
    old, new = (dig(obj, "metadata", "labels", POD_SECURITY) for obj in (before, after))
    if before and old != new:
        yield phrase("Pod Security goes from {} to {}", old or "unset", new or "unset")
    elif not before and new not in (None, "restricted"):
        yield phrase("Pod Security is {}", new)
    old, new = (dig(obj, "metadata", "annotations", well_known.RELEASES_FROM) for obj in (before, after))
    if old != new:
        yield (
            phrase("accepts releases from {}", new)
            if new
            else phrase("no longer accepts releases from {}", old)
        )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _joined(value: Any) -> str:
    return ",".join(sorted(map(str, _listed(value))))
