"""The deletion rules that need no cluster: approvals, and how much is too much at once."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key, Object

MOST_NAMESPACES = 3
MOST_OBJECTS = 10
MASS_DELETION = "this would delete"  # by this, the next pass knows such a hold in the GitSync's status
WHY_KEPT = f'it is annotated {well_known.PRUNE}: "false"'
_NAMESPACE_KINDS = {"Namespace": "", "TeamNamespace": "platform.platform.example.com"}  # with their groups


def is_namespace(key: Key) -> bool:
    """Whether deleting this object deletes the namespace of its name."""
    return _NAMESPACE_KINDS.get(key.kind) == key.group and not key.namespace


def is_kept(obj: Object) -> bool:
    """Whether it is annotated not to be pruned. `False`, `no` or a typo must protect as `false` does."""
    return well_known.annotation(obj, well_known.PRUNE) not in (None, "true")


def approval_for(key: Key) -> str:
    """The `prune.allow` entry to suggest for this object."""
    return f"Namespace/{key.name}" if is_namespace(key) else str(key)


def how_to_approve(entry: str) -> str:
    """The end of a hold's message. Empty if no entry would release it."""
    return f"; to approve, add {entry} to prune.allow" if entry else ""


def approves(entry: str, key: Key) -> bool:
    """Whether a `prune.allow` entry covers the object. A namespace's entry covers its contents."""
    # Only `*` is special: an RBAC name may hold `[` and `?`.
    patterns = entry.replace("[", "[[]").replace("?", "[?]").split("/")
    if len(patterns) == 3:
        return bool(key.namespace) and all(map(fnmatchcase, key[1:], patterns))
    if len(patterns) != 2:
        return False
    kind, name = patterns
    if key.namespace or is_namespace(key):
        names_namespace = any(fnmatchcase(each, kind) for each in _NAMESPACE_KINDS)
        return names_namespace and fnmatchcase(key.namespace or key.name, name)
    return fnmatchcase(key.kind, kind) and fnmatchcase(key.name, name)


def approver(entries: Iterable[str]) -> Callable[[Key], bool]:
    """Whether any entry covers an object, at a cost that does not grow with the entries that have no `*`."""
    exact = set(entries)
    patterns = [entry for entry in exact if "*" in entry]

    def is_approved(key: Key) -> bool:
        named = exact & {str(key), *(f"{kind}/{key.namespace or key.name}" for kind in _NAMESPACE_KINDS)}
        return any(approves(entry, key) for entry in (*named, *patterns))

    return is_approved


def mass_deletion(leaving: Iterable[Key], owned: int) -> str | None:
    """Why these declared objects, out of `owned`, look more like a mistake than a wish."""
    keys = list(leaving)
    namespaces = sum(map(is_namespace, keys))
    if keys and len(keys) >= owned:
        return f"{MASS_DELETION} everything the sync owns"
    if namespaces > MOST_NAMESPACES:
        return f"{MASS_DELETION} {namespaces} namespaces at once"
    if len(keys) > MOST_OBJECTS and len(keys) * 4 > owned:
        return f"{MASS_DELETION} {len(keys)} of {owned} declared objects"
    return None
