"""What sync will do with the objects that leave Git, as far as that can be told without a cluster."""

from collections.abc import Mapping, Set
from dataclasses import replace

from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.builtin import CRD, VOLUME, VOLUME_CLAIM
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.deletion import approval_for, approves, is_kept, is_namespace, mass_deletion
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.nested import dig
from gitops_ctl.render.expansion import Expander


def removals(
    base: Snapshot, gone: Mapping[Key, Object | None], kept: Set[Key], allow: tuple[str, ...]
) -> list[Change]:
    """A deletion that only the cluster can decide is PRUNED, with the approval that it may come to need."""
    if not gone:
        return []
    origins = _origins(base)
    orphans = {key for key, obj in gone.items() if obj and is_kept(obj)}
    orphans |= {key for key in gone if key in origins and orphans.issuperset(origins[key])}
    leaving = [key for key in gone if key in base.documents and key not in orphans]
    too_much = mass_deletion(leaving, len(base.documents))
    kinds_in_use = {key.group_kind for key in kept}
    # Deleting a namespace or a CRD would take these along, and no approval allows that.
    sheltered: dict[object, Key] = {
        place: key for key in sorted(orphans) for place in (key.namespace, key.group_kind)
    }

    changes = {}
    for key, obj in gone.items():
        change = Change(key, Action.PRUNED, obj)
        if key in orphans:
            change = replace(change, action=Action.ORPHANED)
        elif orphan := sheltered.get(key.name if is_namespace(key) else _defined_kind(key, obj)):
            change = replace(change, action=Action.HELD, detail=f"{orphan} must not be pruned")
        elif entry := next((entry for entry in allow if approves(entry, key)), None):
            change = replace(change, detail=f"approved by {entry}")
        elif too_much and key not in origins:
            change = _held(change, too_much)
        elif key.group_kind in (VOLUME, VOLUME_CLAIM):
            change = _held(change, "it stores data")
        elif key.group_kind == CRD:
            in_use = _defined_kind(key, obj) in kinds_in_use
            change = _held(change, "it has instances") if in_use else _in_doubt(change, "if it has instances")
        elif is_namespace(key):
            change = _in_doubt(change, "if it holds a volume, or anything that is not in Git")
        changes[key] = change
    _hold_together(changes, origins, kept)
    return list(changes.values())


def _defined_kind(key: Key, obj: Object | None) -> GroupKind | None:
    if key.group_kind != CRD:
        return None
    return GroupKind(str(dig(obj, "spec", "group")), str(dig(obj, "spec", "names", "kind")))


def _origins(base: Snapshot) -> Mapping[Key, tuple[Key, ...]]:
    """The declared documents that each child comes from."""
    return Expander().expand({key: document.body for key, document in base.documents.items()}, {}).produced


def _hold_together(
    changes: dict[Key, Change], origins: Mapping[Key, tuple[Key, ...]], kept: Set[Key]
) -> None:
    """What stays holds its namespace, a namespace holds its contents, and a spec holds its children."""
    held = {key for key, change in changes.items() if change.action is Action.HELD}
    resident = {key.namespace: key for key in sorted((*kept, *held), reverse=True)}
    for key, change in changes.items():
        if is_namespace(key) and change.approval and key not in held and key.name in resident:
            changes[key] = _held(change, f"it holds {resident[key.name]}")
            held.add(key)
    namespaces = {key.name: key for key in sorted(held) if is_namespace(key)}
    for key, change in changes.items():
        holders = [each for each in (namespaces.get(key.namespace), *origins.get(key, ())) if each in held]
        if holders and change.action is Action.PRUNED:
            changes[key] = Change(key, Action.HELD, change.before, detail=f"it stays with {holders[0]}")


def _held(change: Change, reason: str) -> Change:
    return replace(_in_doubt(change, reason), action=Action.HELD)


def _in_doubt(change: Change, condition: str) -> Change:
    return replace(change, detail=condition, approval=approval_for(change.key))
