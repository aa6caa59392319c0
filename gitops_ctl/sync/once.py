"""One pass: the daemon's engine, run until it is quiet."""

import asyncio
import logging
from collections.abc import Callable

from gitops_ctl.apply.ownership import sync_of
from gitops_ctl.git.commit_tree import CommitTree
from gitops_ctl.kube.connection import Address, connect, describe
from gitops_ctl.kube.informer import Listener
from gitops_ctl.kube.lease import Lease
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.runtime.leader_election import DAEMON, ONCE, first_of, open_leases
from gitops_ctl.status.cluster_check import check_cluster
from gitops_ctl.sync.commit import Reader, settings_for_sync
from gitops_ctl.sync.engine import Engine, Options, open_engine
from gitops_ctl.sync.summary import Summary, Tally
from gitops_ctl.sync.waiter import Progress, Waiter

log = logging.getLogger(__name__)


async def sync_once(
    tree: CommitTree,
    cluster: str | None,
    address: Address,
    options: Options,
    wait_seconds: float | None,
    progress: Progress,
) -> Summary:
    settings = settings_for_sync(tree, cluster)
    tally = Tally()
    problems: list[Change] = []
    async with (
        connect(address) as client,
        open_leases(client, settings, ONCE, options.lease_seconds) as leases,
    ):
        log.info("syncing %s at %s to %s", settings.name, tree.commit[:12], describe(client))
        # The server gets on with our requests while the commit is read.
        reading = asyncio.get_running_loop().run_in_executor(None, Reader(settings).read, tree, tree.commit)
        discovery, _ = await check_cluster(client, settings)
        if not await _acquire(leases.sync):
            raise Fatal(
                f"the sync '{settings.name}' is being run by a daemon on {leases.sync.holder.split()[1]}: "
                "push the commit and let it apply that, or stop it first"
            )

        async def run() -> None:
            controlling = await _acquire(leases.controllers)
            if not controlling:
                log.info("another sync's daemon runs the controllers, and will make the children")
                if options.hook:
                    log.warning("--cleanup-hook is not used: that daemon's own decides when a Website goes")
            await first_of(work(controlling), *([_keep(leases.controllers)] if controlling else []))

        async def work(controlling: bool) -> None:
            async with open_engine(client, discovery, settings, leases, options) as engine:
                engine.listeners += [tally.note, _warn_of_others(engine)]
                engine.cache.listeners.append(_note_finished_deletions(engine, tally))
                await engine.start()
                engine.take(commit := await reading)
                engine.control(controlling and commit.snapshot is not None)
                waiter = Waiter(engine, tally, wait_seconds)
                await first_of(engine.work.queue.run(), waiter.until_quiet(), waiter.show(progress))
                failed, held = engine.reporter.problems()
                problems.extend([*failed, *held, *waiter.unfinished()])

        await first_of(run(), _keep(leases.sync))
    commit = await reading
    return Summary(str(settings.name), commit.revision, tally.closed_with(problems), commit.diagnostics)


async def _acquire(lease: Lease) -> bool:
    """Waits for another single pass, or for a dead holder's term to end, but not for a daemon."""
    while not await lease.try_acquire():
        if lease.holder.startswith(DAEMON) and lease.holder_is_active():
            return False
        log.info("waiting for the Lease %s", lease.name)
        await lease.wait_for_turn(or_renewal=lease.holder.startswith(DAEMON))
        if lease.holder.startswith(DAEMON) and not lease.has_expired():
            return False
    return True


async def _keep(lease: Lease) -> None:
    await lease.keep()
    raise Fatal(f"lost the Lease {lease.name}, and stopped writing: is the API server still there?")


def _note_finished_deletions(engine: Engine, tally: Tally) -> Listener:
    """What an earlier pass left being deleted counts as pruned by the pass in which it goes."""

    def notice(key: Key, old: Object | None, new: Object | None) -> None:
        was_ours = old and new is None and is_terminating(old) and sync_of(old) == engine.name
        if was_ours and not engine.documents.is_declared(key) and key not in tally.changes:
            tally.note(Change(key, Action.PRUNED, old))

    return notice


def _warn_of_others(engine: Engine) -> Callable[[Change], None]:
    def warn(change: Change) -> None:
        if change.action is Action.FAILED and change.key not in engine.reporter.own_troubles():
            log.warning("%s, which is not from this repo: %s", change.key, change.detail)

    return warn
