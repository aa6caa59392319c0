"""Fields that the server derives from others only while they are unset, and so never updates. Pure."""

from gitops_ctl.apply.field_paths import with_value
from gitops_ctl.model.identity import GroupKind, Object
from gitops_ctl.model.nested import dig

_NETWORK_POLICY = GroupKind("networking.k8s.io", "NetworkPolicy")
_POD_SPECS = (("spec", "template", "spec"), ("spec", "jobTemplate", "spec", "template", "spec"))


def with_derived_fields(kind: GroupKind, body: Object) -> Object:
    """The body with those fields set as a new object would have them, so that they follow Git."""
    if kind == _NETWORK_POLICY and body.get("spec") and not dig(body, "spec", "policyTypes"):
        types = ["Ingress", "Egress"] if dig(body, "spec", "egress") else ["Ingress"]
        body = with_value(body, ("f:spec", "f:policyTypes"), types)
    for path in _POD_SPECS if kind.group in ("apps", "batch") else ():
        pod = dig(body, *path)
        if (account := dig(pod, "serviceAccount")) and not pod.get("serviceAccountName"):
            body = with_value(body, tuple(f"f:{name}" for name in (*path, "serviceAccountName")), account)
    return body
