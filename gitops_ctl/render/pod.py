"""Reading a rendered Deployment's pod template, whatever patches have added to it."""

from gitops_ctl.model.builtin import CONFIG_MAP, SECRET
from gitops_ctl.model.identity import Key, Object

CONFIG_REFERENCES = {
    "configMapKeyRef": CONFIG_MAP,
    "configMapRef": CONFIG_MAP,
    "configMap": CONFIG_MAP,
    "secretKeyRef": SECRET,
    "secretRef": SECRET,
    "secret": SECRET,
}


def containers(deployment: Object) -> list[Object]:
    pod = deployment["spec"]["template"]["spec"]
    return [*pod.get("initContainers", ()), *pod["containers"]]


def reads(deployment: Object, *, optional: bool = True) -> list[Key]:
    """The ConfigMaps and Secrets that the pods' variables and volumes refer to, sorted.

    Without `optional`, only those that a pod needs in order to start.
    """
    sources: list[Object] = []
    for container in containers(deployment):
        sources += container.get("envFrom", ())
        for variable in container.get("env", ()):
            if source := variable.get("valueFrom"):
                sources.append(source)
    for volume in deployment["spec"]["template"]["spec"].get("volumes", ()):
        sources += [volume, *(volume.get("projected") or {}).get("sources", ())]
    if not sources:
        return []
    namespace = deployment["metadata"].get("namespace", "")
    keys = {
        CONFIG_REFERENCES[field].key(namespace, name)
        for source in sources
        for field, reference in source.items()
        if field in CONFIG_REFERENCES
        and isinstance(reference, dict)
        and (optional or not reference.get("optional"))
        if isinstance(name := reference.get("secretName", reference.get("name")), str)
    }
    return sorted(keys)
