"""Fields that the server derives from others only while they are unset, and so never updates. Pure."""

import json

from gitops_ctl.apply.field_paths import Path, node_at, value_at, with_value
from gitops_ctl.apply.fields import Fields
from gitops_ctl.model.identity import GroupKind, Object
from gitops_ctl.model.nested import dig

NETWORK_POLICY = GroupKind("networking.k8s.io", "NetworkPolicy")
_POD_SPECS: dict[Path, tuple[str, ...]] = {
    tuple(f"f:{name}" for name in names): names
    for names in (("spec", "template", "spec"), ("spec", "jobTemplate", "spec", "template", "spec"))
}


def with_derived_fields(kind: GroupKind, body: Object) -> Object:
    """The body with those fields set as a new object would have them, so that they follow Git."""
    if kind == NETWORK_POLICY and body.get("spec") and not dig(body, "spec", "policyTypes"):
        types = ["Ingress", "Egress"] if dig(body, "spec", "egress") else ["Ingress"]
        body = with_value(body, ("f:spec", "f:policyTypes"), types)
    for path, names in _POD_SPECS.items() if kind.group in ("apps", "batch") else ():
        pod = dig(body, *names)
        if (account := dig(pod, "serviceAccount")) and not pod.get("serviceAccountName"):
            body = with_value(body, (*path, "f:serviceAccountName"), account)
    return body


def with_pull_policies(kind: GroupKind, body: Object, live: Object, theirs: Fields) -> Object:
    """The body with a default `imagePullPolicy` written out, where an image moves to or from `latest`.

    Only then, because to correct a policy at any other time would restart the pods.
    """
    for pod in _POD_SPECS if kind.group in ("apps", "batch") else ():
        for member in ("f:containers", "f:initContainers"):
            containers = value_at(body, (*pod, member))
            for container in containers if isinstance(containers, list) else ():
                path = (*pod, member, f'k:{{"name":{json.dumps(dig(container, "name"))}}}')
                old, new = dig(value_at(live, path), "image"), dig(container, "image")
                if not (old and isinstance(new, str)) or _pull_policy(old) == _pull_policy(new):
                    continue
                path = (*path, "f:imagePullPolicy")
                if not container.get("imagePullPolicy") and node_at(theirs, path) is None:
                    body = with_value(body, path, _pull_policy(new))
    return body


def _pull_policy(image: str) -> str:
    name, _, digest = image.partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"
