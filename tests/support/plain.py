"""Plain manifests, and a pass or a plan boiled down to what it does to each object."""

import re

from tests.support.specs import IMAGE, document


def pod_template(name, /, **container):
    containers = [{"name": "web", "image": IMAGE, **container}]
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers}}


def deployment(namespace, name, container=None, annotations=None, **spec):
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": pod_template(name, **container or {}),
        **spec,
    }
    return document("apps/v1", "Deployment", namespace, name, annotations=annotations, spec=spec)


def service(namespace, name, **spec):
    spec = {"selector": {"app": name}, "ports": [{"name": "http", "port": 80, "targetPort": 8080}], **spec}
    return document("v1", "Service", namespace, name, spec=spec)


def job(namespace, name, image=IMAGE, annotations=None, **spec):
    template = pod_template(name, image=image)
    template["spec"]["restartPolicy"] = "Never"
    return document(
        "batch/v1", "Job", namespace, name, annotations=annotations, spec={"template": template, **spec}
    )


def autoscaler(namespace, name, version="v2", **spec):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    spec = {"scaleTargetRef": target, "maxReplicas": 9, **spec}
    return document(f"autoscaling/{version}", "HorizontalPodAutoscaler", namespace, name, spec=spec)


def definition(group, kind, scope="Namespaced", versions=("v1",), spec=None):
    """A CRD. Unless `spec` is a schema, it keeps whatever it is given."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {
        "openAPIV3Schema": {"type": "object", "properties": {"spec": spec or anything, "status": anything}}
    }
    common = {"served": True, "schema": schema, "subresources": {"status": {}}}
    plural = f"{kind.lower()}s"
    body = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}}
    body["versions"] = [{"name": name, "storage": name == versions[0], **common} for name in versions]
    return document(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", None, f"{plural}.{group}", spec=body
    )


def container_of(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]


def sync(repo, *args, code=0):
    """Commits, and makes one pass. Gives each change by `Kind/namespace/name`."""
    repo.commit()
    result = repo.run("sync", "--once", "-o", "json", *args)
    assert result.returncode == code, result
    return {change["object"]: change for change in result.json()["changes"]}


def live_diff(repo, *args, code=1):
    """The same for `diff --live`. `fields` maps a path to its old and new value."""
    result = repo.run("diff", "--live", "-o", "json", *args)
    assert result.returncode == code, result
    (review,) = result.json()["clusters"]
    changes = {}
    for change in review["changes"]:
        name = "/".join(filter(None, [change["kind"], change["namespace"], change["name"]]))
        changes[name] = {
            **change,
            "fields": {field["path"]: (field["before"], field["after"]) for field in change["fields"]},
            "findings": [finding for finding in review["findings"] if finding["subject"] == name],
        }
    return changes


def actions(changes):
    return {name: change["action"] for name, change in changes.items()}


def written(proxy):
    """The paths of the writes to objects, leaving out statuses and Events."""
    paths = [request.path for request in proxy.writes()]
    return [path for path in paths if not re.search("/status$|/events|/appstatuses/", path)]
