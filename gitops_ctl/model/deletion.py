"""The vocabulary of deletion: why an object is held, and which `prune.allow` entries approve it."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from fnmatch import fnmatchcase

from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import NAMESPACE, SERVICE
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import labels

WHY_KEPT = f'it is annotated {well_known.PRUNE}: "false"'
_HELM_POLICY = "helm.sh/resource-policy"
_ARGO_OPTIONS = "argocd.argoproj.io/sync-options"
_FLUX_PRUNE = "kustomize.toolkit.fluxcd.io/prune"  # Flux reads it as a label too
_UNDELETABLE = frozenset(
    [
        *(NAMESPACE.key("", name) for name in ("default", "kube-system", "kube-public", "kube-node-lease")),
        *(Key("scheduling.k8s.io", "PriorityClass", "", f"system-{x}-critical") for x in ("node", "cluster")),
        SERVICE.key("default", "kubernetes"),
    ]
)
_NAMESPACE_KINDS = {"Namespace": "", "TeamNamespace": "platform.platform.example.com"}  # with their groups


class HoldCode(StrEnum):
    """Why a deletion is held. Clusters store these in the GitSync's status: never rename one."""

    MASS_DELETION = "MassDeletion"
    HOLDS_DATA = "HoldsData"  # a volume, or the owner of one
    NOT_EMPTY = "NotEmpty"  # a namespace with contents, or a CRD with instances
    CANNOT_INSPECT = "CannotInspect"  # what would be deleted with it cannot be listed
    NAMESPACE_HELD = "NamespaceHeld"
    PROTECTED_DEPENDENT = "ProtectedDependent"  # something that has to stay would be deleted with it
    STILL_DECLARED = "StillDeclared"
    MAY_BE_DECLARED = "MayBeDeclared"  # the commit has an error that may hide its declaration
    SUSPENDED = "Suspended"
    IN_USE = "InUse"
    SUCCESSOR_NOT_READY = "SuccessorNotReady"
    WAITING = "Waiting"  # for another deletion, or for a finalizer
    UNKNOWN = "Unknown"  # stored without a code by version 0.1, or with one that this version lacks


def is_namespace(key: Key) -> bool:
    """Whether deleting this object deletes the namespace of its name."""
    return _NAMESPACE_KINDS.get(key.kind) == key.group and not key.namespace


def is_kept(obj: Object) -> bool:
    return why_kept(obj) is not None


def why_kept(obj: Object) -> str | None:
    """Why the object is orphaned, and not deleted, when it leaves Git. Our annotation overrules others'."""
    if Key.of(obj) in _UNDELETABLE:
        return "Kubernetes keeps it"
    annotations = obj["metadata"].get("annotations") or {}
    if (ours := annotations.get(well_known.PRUNE)) is not None:
        return None if ours == "true" else WHY_KEPT  # `False`, `no` or a typo protects as `false` does
    if "keep" in _words(annotations.get(_HELM_POLICY)):
        return f"it is annotated {_HELM_POLICY}: keep"
    if option := _words(annotations.get(_ARGO_OPTIONS)) & {"prune=false", "delete=false"}:
        return f"it is annotated {_ARGO_OPTIONS}: {min(option).capitalize()}"
    if "disabled" in _words(annotations.get(_FLUX_PRUNE)) | _words(labels(obj).get(_FLUX_PRUNE)):
        return f"it is marked {_FLUX_PRUNE}: disabled"
    return None


def asks_for_approval(obj: Object) -> bool:
    """Whether it is marked so that Argo CD deletes it only after a confirmation."""
    return bool(_words(well_known.annotation(obj, _ARGO_OPTIONS)) & {"prune=confirm", "delete=confirm"})


def _words(mark: object) -> set[str]:
    return {word.strip() for word in str(mark).lower().split(",")} if mark else set()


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
    """A test of whether any entry covers an object. Entries with no `*` are looked up, not matched."""
    exact = set(entries)
    patterns = [entry for entry in exact if "*" in entry]

    def is_approved(key: Key) -> bool:
        named = exact & {str(key), *(f"{kind}/{key.namespace or key.name}" for kind in _NAMESPACE_KINDS)}
        return any(approves(entry, key) for entry in (*named, *patterns))

    return is_approved
