"""Deleting a CRD deletes every instance of it, so one that has any is held."""

from gitops_ctl.model.builtin import CRD
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.prune.guards.guard import Evidence, Hold, some_of


def defined_by(obj: Object) -> GroupKind | None:
    return GroupKind.defined_by(obj) if Key.of(obj).group_kind == CRD else None


async def guard(obj: Object, evidence: Evidence) -> Hold | None:
    if not (kind := defined_by(obj)):
        return None
    await evidence.discover()
    if evidence.writer.discovery.find(kind) is None:
        return Hold("its instances cannot be listed")
    instances = await evidence.all(kind)
    if staying := [each for each in instances if not evidence.is_going(each)]:
        return evidence.veto(staying) or Hold(f"it has instances: {some_of(staying)}")
    if instances:
        return Hold(f"it waits for {some_of(instances)} to go", approvable=False, temporary=True)
    return None
