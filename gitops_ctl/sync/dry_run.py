"""The plan for `diff --live`: a sync of the working tree, with a writer that writes nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.apply.additions import additions
from gitops_ctl.apply.dry_run_writer import DryRunWriter
from gitops_ctl.config.settings import Settings
from gitops_ctl.controllers.owners import own_suspension
from gitops_ctl.diff.findings import Phrase, phrase
from gitops_ctl.diff.permissions import missing_permissions
from gitops_ctl.forked import Forked
from gitops_ctl.git.commit_tree import CommitTree
from gitops_ctl.git.tree import Tree
from gitops_ctl.kube.connection import Address, connect, open_cache
from gitops_ctl.load.loader import Loader
from gitops_ctl.load.predictions import refused_by_admission
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.diagnostics import Diagnostic, InvalidRepo
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.prune.holds import some_of
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.runtime.leader_election import first_of
from gitops_ctl.status.cluster_check import check_cluster
from gitops_ctl.sync.chart_version import chart_version_warning
from gitops_ctl.sync.commit import Commit, Reader, settings_for_sync
from gitops_ctl.sync.components import Writers, assemble
from gitops_ctl.sync.options import Options
from gitops_ctl.sync.pruning.lineage import foresee
from gitops_ctl.sync.reporting.summary import Tally

OUR_FINALIZERS = frozenset(kind.finalizer for kind in KINDS.values() if kind.finalizer)
WORKING_TREE = "working tree"


class _AssumedHook:
    async def run(self, obj: Object) -> None:
        """A plan runs no clean-up hook, and shows what happens once it has succeeded."""


class LivePlan(NamedTuple):
    snapshot: Snapshot
    changes: list[Change]
    permissions: list[tuple[Key, Phrase]]  # that the installed daemon lacks
    notes: list[Phrase]
    admission: list[Diagnostic]  # what a quota or Pod Security would refuse, which a dry run does not show
    concerns: Callable[[Diagnostic], bool] = lambda _: True  # whether a fault in the repo bears on the plan


async def dry_run(
    tree: Tree, cluster: str | None, address: Address, adopt: bool, head: CommitTree | None
) -> LivePlan:
    """`head` is the commit that the working tree is based on."""
    settings = settings_for_sync(tree, cluster)
    admission: Forked[list[Diagnostic]]

    async def commit() -> Commit:
        """What admission would say of it is worked out on another core, beside the plan."""
        nonlocal admission
        (lineage, _), snapshot = await foreseeing, await loading
        admission = Forked(partial(refused_by_admission, snapshot))
        return Commit(WORKING_TREE, snapshot, lineage=lineage)

    async with connect(address) as client:
        loading = start_loading(tree, settings)
        discovery, recorded = await check_cluster(client, settings)
        foreseeing = asyncio.create_task(foresee(recorded, head))
        async with open_cache(client, discovery) as cache:
            writer = DryRunWriter(client, discovery, cache, OUR_FINALIZERS)
            changes = await simulate(writer, settings, commit, recorded, adopt=adopt)
            (_, warning), snapshot = await foreseeing, await loading
            permissions = await missing_permissions(writer, snapshot)
            warnings = warning, await chart_version_warning(client, snapshot)
            notes = [*map(phrase, filter(None, warnings)), *notes_on(writer, snapshot)]
    return LivePlan(snapshot, changes, permissions, notes, admission.result())


async def simulate(
    writer: DryRunWriter,
    settings: Settings,
    commit: Callable[[], Awaitable[Commit]],
    recorded: Object,
    *,
    adopt: bool,
) -> list[Change]:
    """Syncs the commit until nothing is left to do. It is asked for only once the cache is filled."""
    options, tally = Options(adopt=adopt, hook=_AssumedHook()), Tally()
    parts = assemble(settings, Writers(writer, writer), options, EventStream(), only_own_specs=True)
    parts.events.subscribe(Change, tally.note)
    await parts.sync.start(recorded)
    parts.sync.take(await commit())
    parts.controllers.switch(True)
    await first_of(parts.workers.queue.run(), parts.workers.queue.idle())
    status = parts.sync.status()
    return [
        replace(change, checked=False) if change.key in writer.unchecked else change
        for change in tally.closed_with([*status.failed, *status.held, *status.waiting])
        if change.action is not Action.UNCHANGED
    ]


def notes_on(writer: DryRunWriter, snapshot: Snapshot) -> Iterator[Phrase]:
    """The server's warnings, and the differences from Git that a sync would leave."""
    yield from (phrase("The server warns: {}", each) for each in writer.client.warnings)
    suspended = []
    for key in sorted({*snapshot.documents, *snapshot.produced}):
        if (obj := writer.cache.get(key)) is None:
            continue
        if own_suspension(writer.cache, obj):
            suspended.append(obj)
        if found := additions(obj):
            yield phrase("{} also has fields that Git does not declare: {}", key, ", ".join(map(str, found)))
    if suspended:
        yield phrase("Edits made by hand are not shown for what is suspended: {}", some_of(suspended))


def start_loading(tree: Tree, settings: Settings) -> Awaitable[Snapshot]:
    """The snapshot is read while the server answers."""
    return asyncio.get_running_loop().run_in_executor(None, _load, tree, settings)


def _load(tree: Tree, settings: Settings) -> Snapshot:
    """rendered/ is read only where a stale one would make sync refuse the commit."""
    if not settings.require_rendered:
        return Loader(settings.cluster, decrypt=True).load(tree)
    commit = Reader(settings).read(tree, WORKING_TREE)
    if commit.snapshot is None:
        raise InvalidRepo(commit.errors)
    return commit.snapshot
