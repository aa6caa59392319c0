"""The plan for `diff --live`: a sync of the working tree, with a writer that writes nothing."""

import asyncio
from dataclasses import replace

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.apply.dry_run_writer import DryRunWriter
from gitops_ctl.config.settings import Settings
from gitops_ctl.git.tree import Tree
from gitops_ctl.kube.connection import Address, connect, open_cache
from gitops_ctl.load.loader import Loader
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.diagnostics import InvalidRepo
from gitops_ctl.model.identity import Object
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.runtime.leader_election import first_of
from gitops_ctl.status.cluster_check import check_cluster
from gitops_ctl.sync.commit import Commit, Reader, settings_for_sync
from gitops_ctl.sync.components import Writers, assemble
from gitops_ctl.sync.options import Options
from gitops_ctl.sync.summary import Tally

_OUR_FINALIZERS = frozenset(kind.finalizer for kind in KINDS.values() if kind.finalizer)
_REVISION = "working tree"


class _AssumedHook:
    async def run(self, obj: Object) -> None:
        """A plan runs no clean-up hook, and shows what happens once it has succeeded."""


async def dry_run(
    tree: Tree, cluster: str | None, address: Address, adopt: bool
) -> tuple[Snapshot, list[Change]]:
    settings = settings_for_sync(tree, cluster)
    tally = Tally()
    async with connect(address) as client:
        loading = asyncio.get_running_loop().run_in_executor(None, _load, tree, settings)
        discovery, _ = await check_cluster(client, settings)
        async with open_cache(client, discovery) as cache:
            writer = DryRunWriter(client, discovery, cache, _OUR_FINALIZERS)
            options = Options(adopt=adopt, hook=_AssumedHook())
            parts = assemble(settings, Writers(writer, writer), options, EventStream(), only_own_specs=True)
            parts.events.subscribe(Change, tally.note)
            await parts.sync.start()
            parts.sync.take(Commit(_REVISION, snapshot := await loading))
            parts.controllers.switch(True)
            await first_of(parts.workers.queue.run(), parts.workers.queue.idle())
            status = parts.sync.status()
    return snapshot, [
        replace(change, checked=False) if change.key in writer.unchecked else change
        for change in tally.closed_with([*status.failed, *status.held, *status.waiting])
        if change.action is not Action.UNCHANGED
    ]


def _load(tree: Tree, settings: Settings) -> Snapshot:
    """rendered/ is read only where a stale one would make sync refuse the commit."""
    if not settings.require_rendered:
        return Loader(settings.cluster, decrypt=True).load(tree)
    commit = Reader(settings).read(tree, _REVISION)
    if commit.snapshot is None:
        raise InvalidRepo(commit.errors)
    return commit.snapshot
