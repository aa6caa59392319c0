"""Reads an object's owner from its managedFields, and moves fields between field managers. Pure."""

from collections.abc import Callable

from gitops_ctl.apply import fields
from gitops_ctl.apply.fields import Fields
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.deletion import (
    ARGO_OPTIONS,
    FLUX_PRUNE,
    HELM_POLICY,
    SYSTEM_NAMESPACES,
    is_in_every_namespace,
)
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import labels, owner_references, uid, with_metadata
from gitops_ctl.model.nested import dig
from gitops_ctl.model.redaction import is_secret

CHILDREN = "gitops-ctl"
APPROVAL = "gitops-ctl-approval"
REWRITE = "gitops-ctl-rewrite"
_SYNC = "gitops-ctl/"
_ORPHANED = "gitops-ctl-orphaned/"
_CREATING = "gitops-ctl-creating/"
_UNTRACKED = "before-first-apply"  # the server's name for whoever wrote while an object had no managedFields
# Clients that people use by hand, besides kubectl. The server names a manager after the client's User-Agent.
_BY_HAND = ("k9s", "curl", "Mozilla")
_KUBERNETES = ("kube-apiserver", "kube-controller-manager", "clusterrole-aggregation-controller")
_PREDECESSORS = (
    _UNTRACKED,
    "helm",
    "kustomize-controller",
    "flux",
    "argocd",
    _ORPHANED,
    _CREATING,
)

_OTHER_TOOLS_PRUNE = (HELM_POLICY, ARGO_OPTIONS, FLUX_PRUNE)

REPLICAS = fields.at("spec", "replicas")

# Fields that people may add by hand. Removing `restartedAt` would restart the pods a second time.
SPARED = fields.union(
    [
        fields.at("metadata", "finalizers"),
        fields.at("metadata", "ownerReferences"),
        fields.at("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"),
        fields.at("status"),
        fields.at("metadata", "labels", FLUX_PRUNE),
        *(fields.at("metadata", "annotations", name) for name in _OTHER_TOOLS_PRUNE),
        *(
            fields.at("metadata", "annotations", name)
            for name in (well_known.PRUNE, well_known.SUSPENDED, well_known.ADOPT, well_known.REPLACE)
        ),
    ]
)


def sync_manager(sync: str) -> str:
    return _SYNC + sync


def orphan_manager(manager: str) -> str:
    """The manager of an orphan's fields. It lets the sync take the object back if it returns to Git."""
    return _ORPHANED + manager.removeprefix(_SYNC)


def creating_manager(manager: str) -> str:
    """The manager of a POST. An object that has it is one that `manager` began to create."""
    return _CREATING + manager


def entries(obj: Object) -> list[Object]:
    """The object's managedFields. If the server has dropped our entry, one for our label stands in."""
    found: list[Object] = obj["metadata"].get("managedFields") or []
    # The server lists applies first, so the first test settles nearly every object of ours.
    if (found and _is_own_apply(found[0])) or not has_lost_our_fields(obj):
        return found
    sync = labels(obj).get(well_known.SYNC)
    label = fields.at("metadata", "labels", well_known.SYNC if sync else well_known.MANAGED_BY)
    return [_new_entry(obj, sync_manager(sync) if sync else CHILDREN) | {"fieldsV1": label}, *found]


def has_lost_our_fields(obj: Object) -> bool:
    """Whether the server has reset the managedFields of an object that we applied.

    It does so on any update of a custom resource with an entry in a version that it cannot convert to.
    A copy of our labels and annotations is not mistaken for this, because it has its maker's entry.
    """
    found = obj["metadata"].get("managedFields")
    if found and (any(map(_is_own_apply, found)) or all(each.get("manager") != _UNTRACKED for each in found)):
        return False
    has_label = well_known.SYNC in labels(obj) or labels(obj).get(well_known.MANAGED_BY) == well_known.TOOL
    return has_label and "uid" in obj["metadata"] and bool(well_known.annotation(obj, well_known.APPLIED))


def _new_entry(obj: Object, manager: str) -> Object:
    return {
        "manager": manager,
        "operation": "Apply",
        "apiVersion": obj["apiVersion"],
        "fieldsType": "FieldsV1",
    }


def fields_of(entry: Object) -> Fields:
    return entry.get("fieldsV1") or {}


def is_own(entry: Object) -> bool:
    """Whether the entry is of any of this tool's managers."""
    return bool(entry.get("manager", "").startswith(CHILDREN))


def _is_own_apply(entry: Object) -> bool:
    return entry.get("operation") == "Apply" and is_own(entry)


def identity(obj: Object) -> str:
    meta = obj["metadata"]
    return f"{meta['namespace']}/{meta['name']}" if meta.get("namespace") else str(meta["name"])


def is_copy(obj: Object) -> bool:
    """Whether a backup tool restored one of our objects, with its managedFields, under another identity."""
    if well_known.annotation(obj, well_known.IDENTITY) in (None, identity(obj)):
        return False
    annotation = ("fieldsV1", "f:metadata", "f:annotations", f"f:{well_known.IDENTITY}")
    return has_lost_our_fields(obj) or any(
        is_own(entry) and dig(entry, *annotation) is not None for entry in entries(obj)
    )


def is_made_by_kubernetes(obj: Object) -> bool:
    """Whether Kubernetes creates the object by itself, and no person or deployment tool has written to it."""
    key = Key.of(obj)
    is_built_in = is_in_every_namespace(key) or (
        key.group_kind == NAMESPACE and key.name in SYSTEM_NAMESPACES
    )
    return is_built_in and not any(map(is_predecessor, entries(obj)))


def is_applied_by(entry: Object, manager: str) -> bool:
    return bool(
        entry.get("manager") == manager and entry["operation"] == "Apply" and "subresource" not in entry
    )


def applied_by(obj: Object, manager: str) -> Fields | None:
    for entry in entries(obj):
        if is_applied_by(entry, manager):
            return None if is_copy(obj) else fields_of(entry)
    return None


def held_by_others(obj: Object, manager: str) -> Fields:
    return fields.union(fields_of(entry) for entry in entries(obj) if not is_applied_by(entry, manager))


def sync_of(obj: Object) -> str | None:
    for entry in entries(obj):
        manager: str = entry.get("manager", "")
        if manager.startswith(_SYNC) and is_applied_by(entry, manager):
            return None if is_copy(obj) else manager.removeprefix(_SYNC)
    return None


def is_child(obj: Object) -> bool:
    return applied_by(obj, CHILDREN) is not None


def controller_of(obj: Object) -> Object | None:
    for reference in owner_references(obj):
        if reference.get("controller"):
            return reference
    return None


def owner_key(reference: Object, namespace: str) -> Key:
    return Key(reference["apiVersion"].rpartition("/")[0], reference["kind"], namespace, reference["name"])


def owned_by(child: Object, owner: Object) -> Object:
    reference = {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": uid(owner),
        "controller": True,
    }
    return with_metadata(child, ownerReferences=[reference])


def is_rewrite(entry: Object) -> bool:
    return entry.get("manager") == REWRITE


def is_third_party(entry: Object) -> bool:
    """Whether the entry is of a write to the object itself, by neither this tool nor Kubernetes."""
    return not ("subresource" in entry or is_own(entry) or entry.get("manager") in _KUBERNETES)


def is_person(manager: str) -> bool:
    return manager.startswith("kubectl") or manager in _BY_HAND


def is_hand_edit(entry: Object) -> bool:
    """Whether the next apply takes over this entry's fields. Our own approvals and rewrites count too."""
    manager: str = entry.get("manager", "")
    return is_person(manager) or manager in (APPROVAL, REWRITE)


def has_hand_edits(obj: Object, left_alone: Fields) -> bool:
    edits = (entry for entry in entries(obj) if is_hand_edit(entry) and "subresource" not in entry)
    return any(all_but(entry, left_alone)[0] for entry in edits)


def is_predecessor(entry: Object) -> bool:
    """Whether a first apply takes over this entry's fields: a person's, or a deployment tool's."""
    manager: str = entry.get("manager", "")
    return is_hand_edit(entry) or _is_own_apply(entry) or manager.startswith(_PREDECESSORS)


def all_but(entry: Object, spared: Fields) -> tuple[Fields, Fields]:
    """An entry's fields in two: those that an apply may take, and those that are spared."""
    is_creating = entry.get("manager", "").startswith(_CREATING)
    was_ours = is_rewrite(entry) or is_creating or _is_own_apply(entry)
    return fields.split(fields_of(entry), {} if was_ours else fields.covering(SPARED, spared))


def reassigned(obj: Object, manager: str, takes: Callable[[Object], bool]) -> list[Object] | None:
    """New managedFields in which `manager` has the fields of the entries it `takes`, or None."""
    return redistributed(obj, manager, lambda entry: all_but(entry, {}) if takes(entry) else ({}, {}), {})


def redistributed(
    obj: Object,
    manager: str,
    divide: Callable[[Object], tuple[Fields, Fields]],
    disowns: Fields,
    claims: Fields | None = None,
) -> list[Object] | None:
    """New managedFields, or None if nothing moves. `divide` gives what is taken of an entry, and left.

    An apply removes only the fields that its own manager had, so fields must move before it. Fields in
    `disowns` are left with no owner, and so keep their values. `claims` are unowned fields to take as well.
    """
    ours = _new_entry(obj, manager)
    gained: list[Fields] = [claims] if claims else []
    written_as: Object = {}  # field names can differ between versions
    rest: list[Object] = []
    for entry in entries(obj):
        if is_applied_by(entry, manager):
            ours = entry
            continue
        taken, left = ({}, {}) if "subresource" in entry else divide(entry)
        if taken:
            gained.append(taken)
            written_as = {"apiVersion": entry.get("apiVersion", obj["apiVersion"])}
        if left or not taken:
            rest.append({**entry, "fieldsV1": left} if taken else entry)
    if not gained and not disowns:
        return None
    kept, dropped = fields.split(fields.union([fields_of(ours), *gained]), disowns)
    return [{**ours, **written_as, "fieldsV1": kept}, *rest] if gained or dropped else None


def in_version(managed_fields: list[Object], api_version: str) -> list[Object]:
    return [{**entry, "apiVersion": api_version} for entry in managed_fields]


def with_string_data_as_data(obj: Object) -> Object:
    """A Secret whose managedFields say who really set each key. Any other object is returned as it is.

    An apply of `stringData` changes `data`, but takes none of its keys from their manager.
    """
    if not is_secret(obj):
        return obj
    keys = fields.union(fields_of(entry).get("f:stringData", {}) for entry in entries(obj))
    if not keys:
        return obj

    def corrected(owned: Fields) -> Fields:
        rest = fields.split(owned, {"f:data": keys, "f:stringData": {}})[0]
        return fields.union([rest, {"f:data": owned["f:stringData"]}]) if owned.get("f:stringData") else rest

    return with_metadata(
        obj, managedFields=[{**e, "fieldsV1": corrected(fields_of(e))} for e in entries(obj)]
    )


def renamed(obj: Object, old: str, new: str) -> list[Object]:
    return [{**entry, "manager": new} if is_applied_by(entry, old) else entry for entry in entries(obj)]


def rivals(obj: Object, manager: str) -> list[Object]:
    """The entries of other managers that wrote after `manager`, oldest first. Status writes are left out."""
    since = next((entry.get("time", "") for entry in entries(obj) if is_applied_by(entry, manager)), "")
    others = [
        entry
        for entry in entries(obj)
        if not is_own(entry) and entry.get("subresource") != "status" and entry.get("time", "") >= since
    ]
    return sorted(others, key=lambda entry: entry.get("time", ""))
