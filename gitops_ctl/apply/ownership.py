"""Reads an object's owner from its managedFields, and moves fields between field managers. Pure."""

from collections.abc import Callable

from gitops_ctl.apply import fields
from gitops_ctl.apply.fields import Fields
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import owner_references, uid, with_metadata

CHILDREN = "gitops-ctl"
APPROVAL = "gitops-ctl-approval"
REWRITE = "gitops-ctl-rewrite"
_SYNC = "gitops-ctl/"
_ORPHANED = "gitops-ctl-orphaned/"
# Clients that people use by hand, besides kubectl. The server names a manager after the client's User-Agent.
_BY_HAND = ("k9s", "curl", "Mozilla")
_PREDECESSORS = (
    "before-first-apply",
    "helm",
    "kustomize-controller",
    "flux",
    "argocd",
    _ORPHANED,
)

REPLICAS = fields.at("spec", "replicas")

# Fields that people may add by hand. Removing `restartedAt` would restart the pods a second time.
SPARED = fields.union(
    [
        fields.at("metadata", "finalizers"),
        fields.at("metadata", "ownerReferences"),
        fields.at("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"),
        fields.at("status"),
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


def entries(obj: Object) -> list[Object]:
    found: list[Object] = obj["metadata"].get("managedFields") or []
    return found


def is_applied_by(entry: Object, manager: str) -> bool:
    return bool(
        entry.get("manager") == manager and entry["operation"] == "Apply" and "subresource" not in entry
    )


def applied_by(obj: Object, manager: str) -> Fields | None:
    for entry in entries(obj):
        if is_applied_by(entry, manager):
            return entry.get("fieldsV1") or {}
    return None


def held_by_others(obj: Object, manager: str) -> Fields:
    return fields.union(
        entry.get("fieldsV1") or {} for entry in entries(obj) if not is_applied_by(entry, manager)
    )


def sync_of(obj: Object) -> str | None:
    for entry in entries(obj):
        manager: str = entry.get("manager", "")
        if manager.startswith(_SYNC) and is_applied_by(entry, manager):
            return manager.removeprefix(_SYNC)
    return None


def is_child(obj: Object) -> bool:
    return applied_by(obj, CHILDREN) is not None


def controller_of(obj: Object) -> Object | None:
    return next((reference for reference in owner_references(obj) if reference.get("controller")), None)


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


def is_person(manager: str) -> bool:
    return manager.startswith("kubectl") or manager in _BY_HAND


def is_hand_edit(entry: Object) -> bool:
    """Whether the next apply takes over this entry's fields. Our own approvals and rewrites count too."""
    manager: str = entry.get("manager", "")
    return is_person(manager) or manager in (APPROVAL, REWRITE)


def has_hand_edits(obj: Object, left_alone: Fields) -> bool:
    return any(
        fields.split(entry.get("fieldsV1") or {}, fields.union([SPARED, left_alone]))[0]
        for entry in entries(obj)
        if is_hand_edit(entry) and "subresource" not in entry
    )


def is_predecessor(entry: Object) -> bool:
    manager: str = entry.get("manager", "")
    return is_hand_edit(entry) or manager.startswith(_PREDECESSORS)


def reassigned(
    obj: Object, manager: str, takes: Callable[[Object], bool], disowns: Fields, claims: Fields | None = None
) -> list[Object] | None:
    """New managedFields in which `manager` has the fields of the entries it `takes`. None if nothing moves.

    An apply removes only the fields that its own manager had, so fields must move before it. Fields in
    `disowns` are left with no owner, and so keep their values. `claims` are unowned fields to take as well.
    """
    ours = {
        "manager": manager,
        "operation": "Apply",
        "apiVersion": obj["apiVersion"],
        "fieldsType": "FieldsV1",
    }
    gained: list[Fields] = [claims] if claims else []
    written_as: Object = {}
    rest: list[Object] = []
    spared = fields.union([SPARED, disowns]) if disowns else SPARED
    for entry in entries(obj):
        if is_applied_by(entry, manager):
            ours = entry
        elif "subresource" in entry or not takes(entry):
            rest.append(entry)
        else:
            was_ours = is_rewrite(entry) or (
                entry["operation"] == "Apply" and entry["manager"].startswith(CHILDREN)
            )
            taken, left = fields.split(entry.get("fieldsV1") or {}, {} if was_ours else spared)
            if taken:
                gained.append(taken)
                written_as = {
                    "apiVersion": entry.get("apiVersion", obj["apiVersion"])
                }  # field names can differ
            if left:
                rest.append({**entry, "fieldsV1": left})
    if not gained and not disowns:
        return None
    had: Fields = applied_by(obj, manager) or {}
    kept, dropped = fields.split(fields.union([had, *gained]), disowns)
    return [{**ours, **written_as, "fieldsV1": kept}, *rest] if gained or dropped else None


def renamed(obj: Object, old: str, new: str) -> list[Object]:
    return [{**entry, "manager": new} if is_applied_by(entry, old) else entry for entry in entries(obj)]


def rivals(obj: Object, manager: str) -> list[Object]:
    """The entries of other managers that wrote after `manager`, oldest first. Status writes are left out."""
    since = next((entry.get("time", "") for entry in entries(obj) if is_applied_by(entry, manager)), "")
    others = [
        entry
        for entry in entries(obj)
        if not entry.get("manager", "").startswith(CHILDREN)
        and entry.get("subresource") != "status"
        and entry.get("time", "") >= since
    ]
    return sorted(others, key=lambda entry: entry.get("time", ""))
