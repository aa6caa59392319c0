"""Handing the poller's commits to the sync, unless applying one would roll the cluster back or replace it."""

import asyncio
import logging

from gitops_ctl.config.settings import Settings
from gitops_ctl.daemon.poller import GitPoller
from gitops_ctl.kube.client import Client
from gitops_ctl.model.identity import Object
from gitops_ctl.sync.chart_version import chart_version_warning
from gitops_ctl.sync.commit import Commit
from gitops_ctl.sync.options import Options
from gitops_ctl.sync.pruning.lineage import LineageCheck, UnrelatedCommit, WrongCommit
from gitops_ctl.sync.reconciler import SyncReconciler

log = logging.getLogger(__name__)


async def check_related(commit: Commit | None, recorded: Object, options: Options) -> None:
    """Raises for another repo's commit, before its daemon stands by. A standby may just be behind."""
    try:
        if commit:
            await _lineage_check(recorded, options).admit(commit)
    except UnrelatedCommit:
        raise
    except WrongCommit:
        pass


def _lineage_check(recorded: Object, options: Options) -> LineageCheck:
    return LineageCheck(recorded, ref_given=options.ref_given, move_from=options.move_from)


class Intake:
    """For one term as leader. `recorded` is the GitSync's status as the last leader left it."""

    def __init__(
        self,
        client: Client,
        poller: GitPoller,
        sync: SyncReconciler,
        settings: Settings,
        recorded: Object,
        options: Options,
    ) -> None:
        self._client = client
        self._poller = poller
        self._sync = sync
        self._settings = settings
        self._started_revision = recorded.get("startedRevision", "")
        self._lineage = _lineage_check(recorded, options)
        self._last: Commit | None = None
        self._refusal = ""  # of the last commit
        self._warning = ""  # about the charts' version, as last logged
        self._news = asyncio.Event()

    def wake(self) -> None:
        self._news.set()

    async def run(self) -> None:
        while True:
            await self._warn_of_chart_version()
            await self._news.wait()
            self._news.clear()
            await self.hand_over()

    async def _warn_of_chart_version(self) -> None:
        warning = await chart_version_warning(self._client, self._last.snapshot if self._last else None)
        if warning and warning != self._warning:
            log.warning("%s", warning)
        self._warning = warning

    async def hand_over(self) -> None:
        commit, error = self._poller.commit, self._poller.error
        if commit and self._poller.settings is not self._settings:
            return  # this term began without gitops.yaml, and is about to end
        # With Git down, our commit may be older than the last leader's.
        if commit and commit is not self._last and (not error or commit.revision == self._started_revision):
            self._last, self._refusal = commit, ""
            try:
                self._sync.take(await self._lineage.admit(commit))
            except WrongCommit as wrong:
                log.error("%s", wrong)
                self._refusal = str(wrong)
        self._sync.note_source_error(error or self._refusal)
