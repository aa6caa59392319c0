"""One pass: the daemon's reconcilers, run until they are quiet."""

import asyncio
import logging
from functools import partial

from gitops_ctl.apply.ownership import sync_of
from gitops_ctl.controllers.owners import sync_behind
from gitops_ctl.git.commit_tree import CommitTree
from gitops_ctl.kube.connection import Address, connect, describe
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.runtime.leader_election import (
    ONCE,
    acquire_unless_daemon,
    first_of,
    keep_or_fail,
    open_leases,
)
from gitops_ctl.status.cluster_check import check_cluster
from gitops_ctl.sync.chart_version import chart_version_warning
from gitops_ctl.sync.commit import Reader, settings_for_sync
from gitops_ctl.sync.components import Components, open_components
from gitops_ctl.sync.options import Options
from gitops_ctl.sync.pruning.lineage import LineageCheck
from gitops_ctl.sync.reporting.summary import Summary, Tally
from gitops_ctl.sync.waiter import Progress, Waiter

log = logging.getLogger(__name__)

_acquire = partial(acquire_unless_daemon, trust_its_clock=True)
_keep = partial(keep_or_fail, advice="is the API server still there?")


async def sync_once(
    tree: CommitTree,
    cluster: str | None,
    address: Address,
    options: Options,
    timeout: float,
    progress: Progress,
    *,
    wait: bool,
) -> Summary:
    settings = settings_for_sync(tree, cluster)
    name, tally = str(settings.name), Tally()
    problems: list[Change] = []
    async with (
        connect(address) as client,
        open_leases(client, name, ONCE, options.lease_seconds) as leases,
    ):
        log.info("syncing %s at %s to %s", name, tree.commit[:12], describe(client))
        # The server gets on with our requests while the commit is read.
        reading = asyncio.get_running_loop().run_in_executor(None, Reader(settings).read, tree, tree.commit)
        discovery, last_seen = await check_cluster(client, settings)
        if not await _acquire(leases.sync):
            raise Fatal(
                f"the sync '{name}' is being run by a daemon on {leases.sync.holder.split()[1]}: "
                "push the commit and let it apply that, or stop it first"
            )

        async def run() -> None:
            controlling = await _acquire(leases.controllers)
            if not controlling:
                log.info("another sync's daemon runs the controllers, and will make the children")
            await first_of(work(controlling), *([_keep(leases.controllers)] if controlling else []))

        async def work(controlling: bool) -> None:
            async with open_components(client, discovery, settings, leases, options) as parts:
                parts.events.subscribe(Change, partial(_count_if_own, parts, tally))
                parts.cache.subscribe(partial(_count_finished_deletion, parts, tally))
                await parts.sync.start(last_seen)
                recorded = (parts.cache.get(parts.sync.key) or {}).get("status", {})
                check = LineageCheck(recorded, ref_given=options.ref_given, move_from=options.move_from)
                commit = await check.admit(await reading)
                if warning := await chart_version_warning(client, commit.snapshot):
                    log.warning("%s", warning)
                parts.sync.take(commit)
                parts.controllers.switch(controlling and commit.snapshot is not None)
                waiter = Waiter(parts, tally, timeout, for_health=wait)
                await first_of(parts.workers.queue.run(), waiter.until_quiet(), waiter.show(progress))
                status = parts.sync.status()
                unfinished = await waiter.unfinished(status, client)
                problems.extend([*status.failed, *status.held, *status.waiting, *unfinished])

        await first_of(run(), _keep(leases.sync))
    commit = await reading
    return Summary(name, commit.revision, tally.closed_with(problems), commit.diagnostics)


def _count_if_own(parts: Components, tally: Tally, change: Change) -> None:
    """The controllers also serve hand-made specs and other syncs. That work is logged, and not counted."""
    sync, cache = parts.sync, parts.cache
    obj = change.after or change.before or cache.get(change.key)
    is_own = sync.is_declared(change.key) or change.key == sync.key
    if change.action is Action.UNCHANGED and sync.declared:
        is_own |= change.key in sync.declared.snapshot.produced  # spares most children the search below
    if is_own or obj is None or sync_behind(cache, obj) == sync.key.name:
        tally.note(change)
    elif change.action is Action.FAILED:
        log.warning("%s, which is not from this repo: %s", change.key, change.detail)
    elif change.action is not Action.UNCHANGED:
        log.info("not from this repo: %s", change)


def _count_finished_deletion(
    parts: Components, tally: Tally, key: Key, old: Object | None, new: Object | None
) -> None:
    """An object that an earlier pass left being deleted counts as pruned by the pass in which it goes."""
    was_ours = old and new is None and is_terminating(old) and sync_of(old) == parts.sync.key.name
    if was_ours and not parts.sync.is_declared(key) and key not in tally.changes:
        tally.note(Change(key, Action.PRUNED, old))
