"""Running a Website's migration Job, and saying whether its Deployment may change."""

from collections.abc import Mapping
from typing import NamedTuple

from gitops_ctl.apply.health import has_finished, has_succeeded, health, is_running
from gitops_ctl.apply.last_applied import LastApplied, read_back
from gitops_ctl.apply.plan import Claim, is_current
from gitops_ctl.controllers.controller import Controller, all_of
from gitops_ctl.controllers.pods import PodCauses
from gitops_ctl.model.builtin import JOB
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import uid
from gitops_ctl.model.order import DEPENDENCY_NOT_READY
from gitops_ctl.runtime.errors import Failure, Retry, Waiting

MIGRATION_FAILED = "MigrationFailed"
_REMEMBERED = 20


def succeeded(site: Object, jobs: list[Object]) -> list[str]:
    """The names of the site's latest Jobs that succeeded, oldest first. Its status outlasts the Jobs."""
    complete = (job["metadata"]["name"] for job in jobs if has_succeeded(job))
    return list(dict.fromkeys([*site.get("status", {}).get("migrations", ()), *complete]))[-_REMEMBERED:]


class _Kept(NamedTuple):
    uid: str
    generation: int  # the site's, when this process last looked
    children: dict[Key, LastApplied]


class Migrations:
    def __init__(self, controller: Controller, causes: PodCauses) -> None:
        self._controller = controller
        self._causes = causes
        self._kept: dict[Key, _Kept] = {}  # for each site that has `migrate`

    def forget(self, site: Key) -> None:
        self._kept.pop(site, None)

    def note_applied(self, site: Object, wanted: Mapping[Key, Object]) -> None:
        """Remembers which of the wanted children are in place, for the wait that the next image brings."""
        if "migrate" not in site["spec"]:
            self.forget(Key.of(site))
            return
        cache = self._controller.cache
        children = {
            key: last for key, last in self._recalled(site).items() if key in wanted or cache.get(key)
        }
        for key, child in wanted.items():
            if key.group_kind != JOB and is_current(child, cache.get(key)):
                children[key] = LastApplied(child)
        self._kept[Key.of(site)] = _Kept(uid(site), site["metadata"]["generation"], children)

    def _recalled(self, site: Object) -> dict[Key, LastApplied]:
        """Nothing, if another process has acted on a later spec."""
        kept, observed = self._kept.get(Key.of(site)), site.get("status", {}).get("observedGeneration", 0)
        return kept.children if kept and kept.uid == uid(site) and observed <= kept.generation else {}

    async def repair_drift(self, site: Object, claim: Claim) -> None:
        """Keeps the children of a site that waits as they were last applied."""
        controller, children = self._controller, self._recalled(site)
        for live in controller.children_of(site):
            key = Key.of(live)
            if key.group_kind != JOB and not (key in children and children[key].is_true_of(live)):
                children.pop(key, None)
                if last := read_back(live, claim.manager):
                    children[key] = last
        self._kept[Key.of(site)] = _Kept(uid(site), site["metadata"]["generation"], children)
        bodies = [last.body_for(controller.cache.get(key), claim.manager) for key, last in children.items()]
        await all_of(controller.apply(site, [body], claim) for body in bodies)

    async def run(
        self, site: Object, job: Object, jobs: list[Object], followers: list[Object], claim: Claim
    ) -> None:
        """Starts the Job if need be, and raises unless it has succeeded.

        `jobs` are the site's live Jobs. The Job is not started if one of its `followers` is someone else's.
        """
        controller, key = self._controller, Key.of(job)
        outdated = [each for each in jobs if Key.of(each) != key or not is_current(job, each)]
        if len(outdated) == len(jobs):
            running = next(filter(is_running, outdated), None)
            if running and not controller.writer.has_happened(has_finished(running)):
                raise Waiting(
                    DEPENDENCY_NOT_READY, f"waiting for the earlier migration {Key.of(running)} to end"
                )
            await controller.delete_surplus(site, outdated)
            await controller.watches.require(job)
            await controller.apply(site, [job, *followers], claim, only_check=set(map(Key.of, followers)))
        live = controller.cache.get(key)
        if live is None:
            raise Waiting(DEPENDENCY_NOT_READY, f"waiting for the migration {key}")
        state = health(live)
        if not state.stalled and controller.writer.has_happened(has_succeeded(live)):
            return
        cause = await self._causes.of(site, live, at_once=state.stalled)
        if state.stalled:
            logs = f"see kubectl logs -n {key.namespace} job/{key.name}"
            raise Failure(
                MIGRATION_FAILED, f"the migration failed: {cause or state.message}; {logs}", Retry.NEVER
            )
        raise Waiting(
            DEPENDENCY_NOT_READY, f"waiting for the migration {key}" + (f": {cause}" if cause else "")
        )
