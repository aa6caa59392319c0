"""What the tests of `validate`'s checks share."""

from gitops_ctl.load.working_tree import load_working_tree
from tests.support.specs import document


def validate(repo, *objects):
    """Writes the objects, or a text, as one file."""
    if objects:
        repo.write("specs/a.yaml", objects[0] if isinstance(objects[0], str) else list(objects))
    return load_working_tree(repo.path, None, predict=True).diagnostics


def workload(name="web", kind="Deployment", *, pod=None, spec=None, annotations=None, **container):
    """In namespace shop, with a pod that is `restricted`. Keyword arguments go into its container."""
    context = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    pod = {
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{"name": "main", "image": "main:1", "securityContext": context, **container}],
        **({"restartPolicy": "Never"} if kind == "Job" else {}),
        **(pod or {}),
    }
    spec = {"template": {"metadata": {"labels": {"app": name}}, "spec": pod}, **(spec or {})}
    if kind != "Job":
        spec["selector"] = {"matchLabels": {"app": name}}
    version = "batch/v1" if kind == "Job" else "apps/v1"
    return document(version, kind, "shop", name, annotations=annotations, spec=spec)
