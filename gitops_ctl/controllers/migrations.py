"""Running a Website's migration Job, and saying whether its Deployment may change."""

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


class Migrations:
    def __init__(self, controller: Controller, causes: PodCauses) -> None:
        self._controller = controller
        self._causes = causes
        self._last_applied: dict[Key, tuple[object, list[LastApplied]]] = {}  # each waiting site's children

    def forget(self, site: Key) -> None:
        self._last_applied.pop(site, None)

    async def repair_drift(self, site: Object, claim: Claim) -> None:
        """Keeps the children of a site that waits as they were when the wait began."""
        key, version = Key.of(site), (uid(site), site["metadata"]["generation"])
        # They are read again for each spec, as another process may have applied one in between.
        if key not in self._last_applied or self._last_applied[key][0] != version:
            children = (each for each in self._controller.children_of(site) if Key.of(each).group_kind != JOB)
            found = (read_back(each, claim.manager) for each in children)
            self._last_applied[key] = version, list(filter(None, found))
        cache = self._controller.cache
        bodies = [
            each.body_for(cache.get(Key.of(each.body)), claim.manager) for each in self._last_applied[key][1]
        ]
        await all_of(self._controller.apply(site, [body], claim) for body in bodies)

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
