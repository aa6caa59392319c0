"""Lists the instances that deleting a CRD would delete."""

from gitops_ctl.model.deletion import HoldCode
from gitops_ctl.model.identity import GroupKind, Object
from gitops_ctl.prune.guards import volumes
from gitops_ctl.prune.guards.guard import Evidence
from gitops_ctl.prune.holds import Hold
from gitops_ctl.prune.impact import Impact


async def impact(crd: Object, evidence: Evidence) -> Impact:
    kind = GroupKind.defined_by(crd)
    await evidence.discover()
    if evidence.writer.discovery.find(kind) is None:
        return Impact(crd, holds=[Hold("its instances cannot be listed", code=HoldCode.CANNOT_INSPECT)])
    instances = await evidence.all(kind)
    staying = (each for each in instances if not evidence.is_going(each))
    owned = [store for each in staying for store in await volumes.owned_by(each, evidence)]
    return Impact(crd, contents=instances, owned=owned)
