"""A chart's generated passwords stay while data that they may open does. A revert would make new ones."""

from gitops_ctl.load.helm_chart import keeps_random_values
from gitops_ctl.model.builtin import VOLUME_CLAIM
from gitops_ctl.model.deletion import HoldCode
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.prune.guards import pods
from gitops_ctl.prune.guards.guard import Evidence
from gitops_ctl.prune.holds import Hold, some_of


async def holds(obj: Object, evidence: Evidence) -> list[Hold]:
    """A claim that a remaining pod mounts is taken for another release's."""
    key = Key.of(obj)
    if not keeps_random_values(key):
        return []
    left = [
        claim
        for claim in await evidence.all(VOLUME_CLAIM, key.namespace)
        if not is_terminating(claim)
        and not (evidence.is_going(claim) and evidence.fates.is_approved(Key.of(claim)))
        and not await pods.naming(Key.of(claim), evidence)
    ]
    reason = f"it has a chart's generated passwords, which the data in {some_of(left)} may need"
    return [Hold(reason, HoldCode.HOLDS_DATA)] if left else []
