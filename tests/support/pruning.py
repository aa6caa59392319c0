"""What the tests of single passes and of pruning share."""

from contextlib import contextmanager
from types import SimpleNamespace

from tests.support.specs import IMAGE, config_map, document
from tests.support.waiting import eventually

KEEP = {"gitops-ctl.dev/prune": "false"}


class Outcome:
    """The result of `sync --once -o json`. Each action maps its objects to their details."""

    def __init__(self, done):
        assert done.returncode in (0, 1), done.output
        self.done, self.code, self.report = done, done.returncode, done.json()
        self.created, self.configured, self.pruned, self.orphaned, self.held, self.failed = (
            {
                each["object"]: each.get("detail", "")
                for each in self.report["changes"]
                if each["action"] == name
            }
            for name in ("created", "configured", "pruned", "orphaned", "held", "failed")
        )
        self.approvals = {
            each["object"]: each["approval"] for each in self.report["changes"] if "approval" in each
        }

    def __repr__(self):
        return self.done.output


def sync(repo, *objects, allow=None, flags=(), code=0, **options):
    """Commits and makes one pass. Given objects, they replace those of the last such call."""
    if objects:
        repo.write("specs/all.yaml", *objects)
    if allow is not None:
        repo.settings(prune={"allow": allow})
    repo.commit()
    outcome = Outcome(repo.run("sync", "--once", "-o", "json", *flags, **options))
    assert code in (None, outcome.code), outcome
    return outcome


def foreseen(repo, *objects, flags=()):
    """What `diff` says of a working tree with these objects. Each verdict maps objects to their details."""
    repo.write("specs/all.yaml", *objects)
    done = repo.run("diff", "-o", "json", *flags)
    assert done.stdout, done
    (report,) = done.json()["clusters"]
    topics = {
        "pruned": "deleted",
        "held": "held",
        "may_be_held": "may_be_held",
        "orphaned": "orphaned",
        "order": "order",
    }
    return SimpleNamespace(
        **{
            name: {each["subject"]: each["message"] for each in report["findings"] if each["topic"] == topic}
            for name, topic in topics.items()
        }
    )


def anchored(repo):
    """Adds something that stays in Git, so that a removal is not that of everything."""
    repo.write("specs/anchor.yaml", config_map("default", repo.name, stays="yes"))
    return repo


def secret(namespace, name="theirs", **meta):
    return document("v1", "Secret", namespace, name, stringData={"password": "hunter2"}, **meta)


def claim(namespace, name="data", **meta):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return document("v1", "PersistentVolumeClaim", namespace, name, spec=spec, **meta)


def deployment(namespace, name, labels=None):
    labels = labels or {"app": name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": IMAGE}]}}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": pod}
    return document("apps/v1", "Deployment", namespace, name, spec=spec)


def service(namespace, name, selector):
    spec = {"selector": selector, "ports": [{"name": "http", "port": 80}]}
    return document("v1", "Service", namespace, name, spec=spec)


def definition(group):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [
            {"name": name, "served": True, "storage": name == "v1", "schema": schema} for name in ("v1", "v2")
        ],
    }
    return document(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", None, f"widgets.{group}", spec=spec
    )


def widget(group, namespace, name, version="v1", **meta):
    return document(f"{group}/{version}", "Widget", namespace, name, **meta)


def owned_by(obj, owner):
    reference = {name: owner[name] for name in ("apiVersion", "kind")}
    reference |= {name: owner["metadata"][name] for name in ("name", "uid")}
    return {**obj, "metadata": {**obj["metadata"], "ownerReferences": [reference]}}


def annotate(cluster, obj, annotations):
    cluster.patch(obj, {"metadata": {"annotations": annotations}}, manager="kubectl-annotate")


def uid(cluster, *which):
    """None unless the object is there, and not being deleted."""
    meta = (cluster.get(*which) or {}).get("metadata", {})
    return None if "deletionTimestamp" in meta else meta.get("uid")


def deletes(proxy):
    return [seen.path for seen in proxy.writes() if seen.method == "DELETE"]


def condition(obj, name):
    return next(each for each in obj["status"]["conditions"] if each["type"] == name)


@contextmanager
def api_down(cluster, group):
    """Its Service does not exist, so the server dials nothing."""
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 10}
    spec |= {"service": {"namespace": "default", "name": "missing"}, "insecureSkipTLSVerify": True}
    api = cluster.apply(document("apiregistration.k8s.io/v1", "APIService", None, f"v1.{group}", spec=spec))
    accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

    def is_stale():
        groups = cluster.request("GET", "/apis", accept=accept)["items"]
        versions = [
            each for found in groups if found["metadata"]["name"] == group for each in found["versions"]
        ]
        return any(each.get("freshness") == "Stale" for each in versions)

    try:
        eventually(is_stale)
        yield
    finally:
        cluster.delete(api)
        eventually(lambda: not is_stale())
