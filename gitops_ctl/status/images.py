"""The container images that an object names."""

from gitops_ctl.model.identity import Object
from gitops_ctl.model.nested import dig

_POD_SPECS = (("spec", "template", "spec"), ("spec",), ("spec", "jobTemplate", "spec", "template", "spec"))
_OWN_IMAGES = {"Website": ("spec", "image"), "Release": ("spec", "template", "image")}


def images(obj: Object) -> list[str]:
    """Custom workloads count too, if they keep their pod template where the built-in ones do."""
    if path := _OWN_IMAGES.get(obj["kind"]):
        found = [dig(obj, *path)]
    else:
        lists = (dig(obj, *path, "containers") for path in _POD_SPECS)
        found = [dig(each, "image") for each in next((each for each in lists if isinstance(each, list)), ())]
    return list(dict.fromkeys(each for each in found if isinstance(each, str)))
