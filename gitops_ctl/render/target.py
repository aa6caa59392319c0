"""Where a Target runs its sites, and whether it may."""

from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Object


def destination(target: Object) -> str:
    namespace: str = (target.get("spec") or {}).get("namespace") or target["metadata"]["namespace"]
    return namespace


def name_suffix(target: Object) -> str:
    suffix: str = (target.get("spec") or {}).get("nameSuffix", "")
    return suffix


def invited(target: Object, namespace: Object | None) -> bool:
    """Whether the destination, whose Namespace is given if it exists, lets the Target in."""
    home = target["metadata"]["namespace"]
    if destination(target) == home:
        return True
    guests = well_known.annotation(namespace, well_known.RELEASES_FROM) if namespace else None
    return isinstance(guests, str) and home in map(str.strip, guests.split(","))
