"""Values in a manifest that stand for "not mine to set", and so are left out of the apply. Pure."""

from base64 import b64decode
from collections.abc import Callable
from typing import Any

from gitops_ctl.model.builtin import CRD, SERVICE
from gitops_ctl.model.identity import GroupKind, Object
from gitops_ctl.model.nested import dig

_ADMISSION = "admissionregistration.k8s.io"
_CA_BUNDLES: dict[GroupKind, tuple[str, ...]] = {
    CRD: ("spec", "conversion", "webhook", "clientConfig", "caBundle"),
    GroupKind(_ADMISSION, "MutatingWebhookConfiguration"): ("webhooks", "clientConfig", "caBundle"),
    GroupKind(_ADMISSION, "ValidatingWebhookConfiguration"): ("webhooks", "clientConfig", "caBundle"),
    GroupKind("apiregistration.k8s.io", "APIService"): ("spec", "caBundle"),
}
_ALLOCATED = (("spec", "clusterIP"), ("spec", "healthCheckNodePort"), ("spec", "ports", "nodePort"))
# In these maps of a built-in kind, the server reads null as an empty string.
_STRING_MAPS = ("data", "binaryData", "labels", "annotations")


def without_placeholders(kind: GroupKind, body: Object) -> Object:
    """The body without a `caBundle` that holds no certificate, or an empty address or port of a Service."""
    if kind in _CA_BUNDLES:
        body = _without(body, _CA_BUNDLES[kind], _is_no_certificate)
    for path in _ALLOCATED if kind == SERVICE else ():
        body = _without(body, path, lambda value: not value)
    return body


def without_nulls(value: Any, schema: Any) -> Any:
    """`schema` is a custom kind's, or None for a built-in one. A null stays only where it is a value.

    The server drops the other nulls from a create or an update, but refuses them in an apply.
    """
    if isinstance(value, list):
        return [without_nulls(item, schema and (schema.get("items") or {})) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for name, inner in value.items():
        below = None if schema is None or name == "metadata" else _schema_of(name, schema)
        if inner is None and not (below == {} or dig(below, "nullable")):
            continue
        is_opaque = below == {} or (below is None and name in _STRING_MAPS)
        kept[name] = inner if is_opaque else without_nulls(inner, below)
    return kept


def _schema_of(name: str, parent: Object) -> Object:
    """Empty for a field that the schema does not describe."""
    found = dig(parent, "properties", name) or parent.get("additionalProperties")
    return found if isinstance(found, dict) else {}


def _is_no_certificate(value: Any) -> bool:
    try:
        return b"-----BEGIN" not in b64decode(value or "")
    except (ValueError, TypeError):
        return "BEGIN" not in str(value)  # a certificate that lacks its base64 is for the server to refuse


def _without(value: Any, path: tuple[str, ...], is_placeholder: Callable[[Any], bool]) -> Any:
    """A path goes on into each item of a list."""
    if isinstance(value, list):
        return [_without(item, path, is_placeholder) for item in value]
    if not isinstance(value, dict) or path[0] not in value:
        return value
    if path[1:]:
        return {**value, path[0]: _without(value[path[0]], path[1:], is_placeholder)}
    return {k: v for k, v in value.items() if k != path[0]} if is_placeholder(value[path[0]]) else value
