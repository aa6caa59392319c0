"""The vocabulary of deletion: why an object is held, and which `prune.allow` entries approve it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import NAMESPACE, SERVICE
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import labels

WHY_KEPT = f'it is annotated {well_known.PRUNE}: "false"'
KEPT_BY_KUBERNETES = "Kubernetes keeps it"
HELM_POLICY = "helm.sh/resource-policy"
ARGO_OPTIONS = "argocd.argoproj.io/sync-options"
FLUX_PRUNE = "kustomize.toolkit.fluxcd.io/prune"  # Flux reads it as a label too
SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
_UNDELETABLE = frozenset(
    [
        *(NAMESPACE.key("", name) for name in SYSTEM_NAMESPACES),
        *(Key("scheduling.k8s.io", "PriorityClass", "", f"system-{x}-critical") for x in ("node", "cluster")),
        SERVICE.key("default", "kubernetes"),
    ]
)
_NAMESPACE_KINDS = {"Namespace": "", "TeamNamespace": "platform.platform.example.com"}  # with their groups


class HoldCode(StrEnum):
    """Why a deletion is held. Clusters store these in the GitSync's status: never rename one."""

    MASS_DELETION = "MassDeletion"
    PROFILE_SHRINKS = "ProfileShrinks"  # a Profile that stays in Git would lose too many sites
    HISTORY_REWRITTEN = "HistoryRewritten"
    FOREIGN_FINALIZER = "ForeignFinalizer"
    FOREIGN_KEYS = "ForeignKeys"
    HAS_ADDRESS = "HasAddress"
    ASKS_FOR_APPROVAL = "AsksForApproval"
    HOLDS_DATA = "HoldsData"  # a volume, or the owner of one
    NOT_EMPTY = "NotEmpty"  # a namespace with contents, or a CRD with instances
    CANNOT_INSPECT = "CannotInspect"  # what would be deleted with it cannot be listed
    NAMESPACE_HELD = "NamespaceHeld"
    PROTECTED_DEPENDENT = "ProtectedDependent"  # something that has to stay would be deleted with it
    STILL_DECLARED = "StillDeclared"
    MAY_BE_DECLARED = "MayBeDeclared"  # the commit has an error that may hide its declaration
    SUSPENDED = "Suspended"
    IN_USE = "InUse"
    OLD_PODS = "OldPods"  # only pods that a rollout is replacing still use it
    SUCCESSOR_NOT_READY = "SuccessorNotReady"
    WAITING = "Waiting"  # for another deletion, or for a finalizer
    UNKNOWN = "Unknown"  # stored without a code by version 0.1, or with one that this version lacks


def is_namespace(key: Key) -> bool:
    """Whether deleting this object deletes the namespace of its name."""
    return _NAMESPACE_KINDS.get(key.kind) == key.group and not key.namespace


def is_in_every_namespace(key: Key) -> bool:
    """Whether Kubernetes puts the object in each namespace, and creates it again if it is deleted."""
    return not key.group and (key.kind, key.name) in (
        ("ServiceAccount", "default"),
        ("ConfigMap", "kube-root-ca.crt"),
    )


def is_kept(obj: Object) -> bool:
    return why_kept(obj) is not None


def why_kept(obj: Object) -> str | None:
    """Why the object is orphaned, and not deleted, when it leaves Git. Our annotation overrules others'."""
    if Key.of(obj) in _UNDELETABLE:
        return KEPT_BY_KUBERNETES
    annotations = obj["metadata"].get("annotations") or {}
    if (ours := annotations.get(well_known.PRUNE)) is not None:
        return None if ours == "true" else WHY_KEPT  # `False`, `no` or a typo protects as `false` does
    if "keep" in _words(annotations.get(HELM_POLICY)):
        return f"it is annotated {HELM_POLICY}: keep"
    if option := _words(annotations.get(ARGO_OPTIONS)) & {"prune=false", "delete=false"}:
        return f"it is annotated {ARGO_OPTIONS}: {min(option).capitalize()}"
    if "disabled" in _words(annotations.get(FLUX_PRUNE)) | _words(labels(obj).get(FLUX_PRUNE)):
        return f"it is marked {FLUX_PRUNE}: disabled"
    return None


def asks_for_approval(obj: Object) -> bool:
    """Whether it is marked so that Argo CD deletes it only after a confirmation."""
    return bool(_words(well_known.annotation(obj, ARGO_OPTIONS)) & {"prune=confirm", "delete=confirm"})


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


class _Clue(NamedTuple):
    """Text that an object's namespace or name must have for an entry to cover it."""

    place: Literal["start", "end", "inside"]
    text: str


class Approvals:
    """The entries of `prune.allow`, indexed so that a look-up does not try every one of them."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._order = {entry: at for at, entry in enumerate(dict.fromkeys(entries))}
        self._index: dict[tuple[str, int], dict[str, list[str]]] = defaultdict(dict)  # by place and length
        clues = {entry: _clues(entry) for entry in self._order}
        shared_by = Counter(clue for each in clues.values() for clue in set(each))
        for entry, each in clues.items():
            rarest = min(each, key=lambda clue: (not clue.text, shared_by[clue], clue.place == "inside"))
            self._index[rarest.place, len(rarest.text)].setdefault(rarest.text, []).append(entry)

    def __call__(self, key: Key) -> bool:
        return bool(self._index and self.covering(key))

    def covering(self, key: Key) -> list[str]:
        """The entries that approve deleting the object, in the order of the list."""
        found = {*self._filed_under(key.namespace), *self._filed_under(key.name)}
        return sorted((entry for entry in found if approves(entry, key)), key=self._order.__getitem__)

    def covered(self, keys: Collection[Key]) -> dict[str, list[Key]]:
        """For each entry that covers any of the objects, those objects."""
        names = set(filter(self._filed_under, {key.name for key in keys} | {key.namespace for key in keys}))
        found = defaultdict(list)
        for key in keys:
            if key.name in names or key.namespace in names:
                for entry in self.covering(key):
                    found[entry].append(key)
        return found

    def _filed_under(self, name: str) -> list[str]:
        found: list[str] = []
        for (place, length), by_text in self._index.items():
            last = len(name) - length
            for start in (0,) if place == "start" else (last,) if place == "end" else range(last + 1):
                found += by_text.get(name[start : start + length], ())
        return found


def _clues(entry: str) -> list[_Clue]:
    clues = [_Clue("start", "")]
    for name in entry.split("/")[1:]:
        pieces = name.split("*")
        clues += (_Clue("start", pieces[0]), _Clue("end", pieces[-1]))
        clues += (_Clue("inside", piece) for piece in pieces[1:-1])
    return clues
