"""Checks our own annotations on a declared object, where a typo would silently drop a protection."""

from collections.abc import Iterator

from gitops_ctl.api.hints import closest, did_you_mean
from gitops_ctl.model import well_known
from gitops_ctl.model.diagnostics import Problem
from gitops_ctl.model.identity import Object
from gitops_ctl.model.well_known import GROUP

_KNOWN = frozenset(
    value for value in vars(well_known).values() if isinstance(value, str) and value.startswith(f"{GROUP}/")
)
_SWITCHES = (well_known.ADOPT, well_known.REPLACE, well_known.PRUNE)


def annotation_problems(obj: Object) -> Iterator[Problem]:
    metadata = obj["metadata"]
    if type(labels := metadata.get("labels")) is dict:
        for name in _SWITCHES:
            if name in labels:
                message = f"`{name}` has no effect as a label"
                yield Problem(("metadata", "labels", name), message, "move it to `annotations`")
    if type(annotations := metadata.get("annotations")) is not dict:
        return
    for name, value in annotations.items():
        path = ("metadata", "annotations", name)
        if name in _KNOWN:
            if name in _SWITCHES and isinstance(value, str | None) and value not in ("true", "false"):
                yield Problem(path, f'`{name}` must be "true" or "false"')
        elif name[:1] in "gG" and _is_meant_as_ours(name):
            word = name.rpartition("/")[2]
            hint = did_you_mean(f"{GROUP}/{word}", _KNOWN) or f"the prefix `{GROUP}/` is reserved"
            yield Problem(path, f"unknown annotation `{name[:100]}`", hint, of_key=True)


def _is_meant_as_ours(name: str) -> bool:
    """Whether the name has our prefix, or is one of ours under a misspelt prefix such as `gitops-ctl.io/`."""
    domain, _, word = name.partition("/")
    resembles = closest(domain.partition(".")[0], ["gitops-ctl"]) is not None
    return domain == GROUP or (resembles and f"{GROUP}/{word}" in _KNOWN)
