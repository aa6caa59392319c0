"""The objects that run one sync's daemon in a cluster. Pure."""

from gitops_ctl.api.team_namespace import POD_SECURITY
from gitops_ctl.diff.permissions import daemon_name
from gitops_ctl.install.daemon_options import DaemonOptions
from gitops_ctl.install.daemon_pod import pod_spec
from gitops_ctl.install.permissions import edit_rules, lease_rules, view_rules
from gitops_ctl.kube import lease
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import RBAC
from gitops_ctl.model.identity import Object

DAEMON_OF = "gitops-ctl.dev/daemon-of"  # `uninstall` finds a daemon's objects by this label
VIEW_ROLE = "gitops-ctl-view"
EDIT_ROLE = "gitops-ctl-edit"

_V1 = f"{RBAC}/v1"


def daemon_namespace(name: str) -> Object:
    return _object("v1", "Namespace", "", name, {POD_SECURITY: "restricted"})


def view_role() -> Object:
    """Lets the built-in `view`, `edit` and `admin` roles read our kinds. All syncs share this role."""
    return _object(
        _V1, "ClusterRole", "", VIEW_ROLE, {f"{RBAC}/aggregate-to-view": "true"}, rules=view_rules()
    )


def edit_role() -> Object:
    """Lets the built-in `edit` and `admin` roles suspend and resume. All syncs share this role."""
    return _object(
        _V1, "ClusterRole", "", EDIT_ROLE, {f"{RBAC}/aggregate-to-edit": "true"}, rules=edit_rules()
    )


def daemon_objects(sync: str, daemon: DaemonOptions, rules: list[Object]) -> list[Object]:
    name, home = daemon_name(sync), daemon.namespace
    labels = {"app.kubernetes.io/name": well_known.TOOL, DAEMON_OF: sync}
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": home}]

    def role(kind: str, namespace: str, rules: list[Object]) -> list[Object]:
        reference = {"apiGroup": RBAC, "kind": kind, "name": name}
        return [
            _object(_V1, kind, namespace, name, labels, rules=rules),
            _object(_V1, f"{kind}Binding", namespace, name, labels, roleRef=reference, subjects=subjects),
        ]

    service = {"selector": labels, "ports": [{"name": "http", "port": 80, "targetPort": "http"}]}
    deployment = {
        "replicas": 2,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod_spec(daemon, name, labels)},
    }
    return [
        _object("v1", "ServiceAccount", home, name, labels),
        *role("ClusterRole", "", rules),
        *role("Role", lease.NAMESPACE, lease_rules(sync)),
        _object("v1", "Service", home, name, labels, spec=service),
        _object("apps/v1", "Deployment", home, name, labels, spec=deployment),
    ]


def _object(
    version: str, kind: str, namespace: str, name: str, labels: dict[str, str], **rest: object
) -> Object:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), "labels": labels}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **rest}
