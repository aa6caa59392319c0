"""A Website's migration Job, made from its Deployment's pod template."""

from gitops_ctl.api.website_parts import DEFAULT_RETRIES
from gitops_ctl.model.builtin import JOB
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.render.child import child
from gitops_ctl.render.deployment import CONTAINER

_FOR_SERVING = ("args", "ports", "readinessProbe", "livenessProbe", "startupProbe", "lifecycle")


def job_key(site: Key, image: str, migrate: Object) -> Key:
    """The name changes with the image and the command, and with nothing else."""
    # The site's name is in the digest too, since a long one is cut: a Job's name has at most 63 characters.
    fingerprint = digest([site.name, image, migrate["command"]])[:10]
    return JOB.key(site.namespace, f"{site.name[:44].rstrip('-')}-migrate-{fingerprint}")


def job(site: Key, migrate: Object, deployment: Object, labels: dict[str, str]) -> Object:
    """The Job has the site's settings, patches included, but only its own container: sidecars never exit."""
    template = deployment["spec"]["template"]
    containers = template["spec"]["containers"]
    main = next((each for each in containers if each["name"] == CONTAINER), containers[0])
    container = {name: value for name, value in main.items() if name not in _FOR_SERVING}
    pod = {name: value for name, value in template["spec"].items() if name != "topologySpreadConstraints"}
    pod |= {"containers": [{**container, "command": migrate["command"]}], "restartPolicy": "Never"}
    metadata = {**template["metadata"], "labels": _pod_labels(deployment)}
    return child(
        job_key(site, main["image"], migrate),
        labels,
        spec={
            "backoffLimit": migrate.get("retries", DEFAULT_RETRIES),
            "template": {"metadata": metadata, "spec": pod},
        },
    )


def _pod_labels(deployment: Object) -> dict[str, str]:
    """The site's pod labels, changed so that its Service sends no request to the migration."""
    selector = deployment["spec"]["selector"]["matchLabels"]
    labels = {**deployment["spec"]["template"]["metadata"]["labels"], "app.kubernetes.io/name": "migration"}
    if selector.items() <= labels.items():
        del labels[min(selector)]
    return labels
