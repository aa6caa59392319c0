"""Running this sync's clean-up hook for its Websites, whichever process runs the controllers.

A spec is annotated with the sync whose hook its sites need. The Website's finalizer then waits until that
sync has recorded the hook's success on it. So with no hook at hand, the site stays.
"""

import logging

from gitops_ctl.api.kinds import BINDING, PROFILE, WEBSITE
from gitops_ctl.api.website import KIND
from gitops_ctl.apply.ownership import is_copy, sync_of
from gitops_ctl.apply.writer import Writer
from gitops_ctl.controllers.controller import Controller
from gitops_ctl.controllers.owners import cleanup_sync, parents
from gitops_ctl.controllers.website import CLEANUP_FAILED, CLEANUP_PENDING
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import finalizers, is_terminating, uid
from gitops_ctl.model.order import Stage
from gitops_ctl.runtime.errors import Failure
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.runtime.workers import Task, Workers
from gitops_ctl.sync.cleanup.hook import Hook
from gitops_ctl.sync.reporting.status import UNOBSERVED, SyncStatus

log = logging.getLogger(__name__)

MANAGER = "gitops-ctl-cleanup"
SITE_KINDS = (WEBSITE, BINDING, PROFILE)  # the specs whose deletion can take a site down
MARK, CLEANUP = "cleanup-mark", "cleanup"
_NO_HOOK = "it needs its sync's clean-up hook: pass --cleanup-hook, or `--cleanup-hook true` to skip it"


class HookMarker:
    """Keeps the annotation on the sync's top-level specs, and on hand-made ones, while it has a hook."""

    def __init__(
        self, writer: Writer, workers: Workers, events: EventStream, sync: str, has_hook: bool
    ) -> None:
        self._writer = writer
        self._workers = workers
        self._sync = sync
        self._has_hook = has_hook
        self._outdated: set[Key] = set()  # annotated, although the sync has no hook any more
        workers.register(MARK, self._reconcile)
        writer.cache.subscribe(self._notice)
        events.subscribe(SyncStatus, self._unmark)

    def _notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        if key.group_kind not in SITE_KINDS:
            return
        self._outdated.discard(key)
        if new and self._wanted(new) != _mark(new):
            if self._has_hook:
                self._workers.wake(Task(MARK, key), Stage.DEFINITIONS)  # before anything can delete a site
            else:
                self._outdated.add(key)

    def _unmark(self, status: SyncStatus) -> None:
        """Only after the commit's deletions, so that a forgotten option does not skip their clean-up."""
        reasons = {error.reason for error in status.errors.values()}
        if status.is_applicable and reasons.isdisjoint((CLEANUP_PENDING, CLEANUP_FAILED, UNOBSERVED)):
            for key in self._outdated - {change.key for change in status.held}:
                self._workers.wake(Task(MARK, key), Stage.REPORT)

    def _wanted(self, spec: Object) -> str | None:
        mark = _mark(spec)
        if is_copy(spec):
            return mark
        if not self._has_hook:
            return None if mark == self._sync and not is_terminating(spec) else mark
        owner = sync_of(spec)
        is_by_hand = owner is None and not parents(spec)
        return self._sync if owner == self._sync or (is_by_hand and mark is None) else mark

    async def _reconcile(self, key: Key) -> None:
        if spec := self._writer.cache.get(key):
            await self._writer.annotate(spec, well_known.CLEANUP_BY, self._wanted(spec), manager=MANAGER)


class HookRunner:
    """Runs the hook for each Website that is being deleted and names this sync, and records the result."""

    def __init__(
        self, writer: Writer, workers: Workers, websites: Controller, sync: str, hook: Hook | None
    ) -> None:
        self._writer = writer
        self._cache = writer.cache
        self._workers = workers
        self._websites = websites
        self._sync = sync
        self._hook = hook
        self._terminating: set[Key] = set()
        workers.register(CLEANUP, self._reconcile)
        writer.cache.subscribe(self._notice)

    def _notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        if key.group_kind not in SITE_KINDS:
            return
        is_terminating_site = key.group_kind == WEBSITE and new is not None and is_terminating(new)
        if is_terminating_site != (key in self._terminating):
            self._terminating ^= {key}
            self._workers.wake(Task(CLEANUP, key), Stage.NAMESPACES)
        if self._terminating and new and _mark(new) != (_mark(old) if old else None):
            for site in self._terminating:
                self._workers.wake(Task(CLEANUP, site), Stage.NAMESPACES)

    async def _reconcile(self, key: Key) -> None:
        site = self._cache.get(key)
        if site is None or not self._is_due(site) or await self._websites.leaves_children(site):
            return
        try:
            if self._hook is None:
                raise Failure(CLEANUP_FAILED, _NO_HOOK)
            self._workers.queue.step_aside()
            await self._hook.run(site)
        except Failure as failure:
            await self._writer.annotate(site, well_known.CLEANUP_RESULT, str(failure), manager=MANAGER)
            if not self._websites.in_dying_namespace(site):
                raise
            log.warning("%s goes with its namespace, although %s", key, failure)
        else:
            await self._writer.annotate(site, well_known.CLEANUP_RESULT, uid(site), manager=MANAGER)

    def _is_due(self, site: Object) -> bool:
        return (
            is_terminating(site)
            and not is_copy(site)
            and KIND.finalizer in finalizers(site)
            and cleanup_sync(self._cache, site) == self._sync
            and well_known.annotation(site, well_known.CLEANUP_RESULT) != uid(site)
        )


def _mark(spec: Object) -> str | None:
    return well_known.annotation(spec, well_known.CLEANUP_BY)
