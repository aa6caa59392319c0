"""Reading a rendered Deployment's pod template, whatever patches have added to it."""

from gitops_ctl.model.builtin import CONFIG_MAP, SECRET
from gitops_ctl.model.identity import Key, Object

_REFERENCES = {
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


def reads(deployment: Object) -> list[Key]:
    """The ConfigMaps and Secrets that the pods' variables and volumes refer to, sorted."""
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
        _REFERENCES[field].key(namespace, name)
        for source in sources
        for field, reference in source.items()
        if field in _REFERENCES and isinstance(reference, dict)
        if isinstance(name := reference.get("secretName", reference.get("name")), str)
    }
    return sorted(keys)
