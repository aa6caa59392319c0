"""Gathering what `status` shows: once from lists, or again whenever a watch reports a change."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from contextlib import asynccontextmanager, suppress
from itertools import islice

from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.api.kinds import KINDS
from gitops_ctl.apply.crds import foreign_groups
from gitops_ctl.apply.writer import Writer
from gitops_ctl.config.settings import Settings
from gitops_ctl.controllers.all_kinds import BUILT_IN_SELECTORS, CHILD_KINDS, declared_selector
from gitops_ctl.kube import credentials
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.connection import Address, open_cache
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.kube.informer import Selector
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.runtime.leader_election import CONTROLLERS_LEASE, sync_lease_name
from gitops_ctl.status.choice import discover
from gitops_ctl.status.leases import LeaseReader
from gitops_ctl.status.metadata_client import MetadataClient
from gitops_ctl.status.model import ClusterStatus, Node, SyncStatus
from gitops_ctl.status.pods import pod_problem
from gitops_ctl.status.syncs import sync_status, waits_for_daemon
from gitops_ctl.status.tally import tally_by_kind
from gitops_ctl.status.tree import ObjectTree

_WORKLOADS = {("apps", "Deployment"), ("apps", "StatefulSet"), ("apps", "DaemonSet"), ("batch", "Job")}
_MOST_EXPLAINED = 30  # workloads whose pods are read
_POLL_SECONDS = 5  # Leases expire with no event, and pods are too many to watch
_LEAST_PAUSE = 0.2


async def collect_status(address: Address, settings: Settings) -> ClusterStatus:
    async with _open(address, settings) as collector:
        return await collector.cluster_status()


async def watch(address: Address, settings: Settings, show: Callable[[ClusterStatus], None]) -> None:
    async with _open(address, settings) as collector:
        changed, last = asyncio.Event(), None
        collector.cache.subscribe(lambda *_: changed.set())
        collector.cache.follow()
        while True:
            changed.clear()
            started = time.process_time()
            try:
                cluster_status = await collector.cluster_status()
            except ApiError as error:
                if last is None or not error.retryable:
                    raise
                cluster_status = ClusterStatus(False, [], [], [str(error)])
            if cluster_status != last:
                show(last := cluster_status)
            # The pause keeps this process under a third of a core, however busy the cluster is.
            await asyncio.sleep(max(_LEAST_PAUSE, 2 * (time.process_time() - started)))
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), _POLL_SECONDS)
            collector.cache.check()


@asynccontextmanager
async def _open(address: Address, settings: Settings) -> AsyncIterator["_Collector"]:
    async with MetadataClient(credentials.load(*address)) as metadata_client:
        client = metadata_client.writing_while(lambda: False)
        discovery = await discover(client, settings)
        async with open_cache(client, discovery) as cache:
            foreign: set[str] = set()
            with suppress(ApiError):  # the `view` role cannot read CRDs
                foreign = await foreign_groups(Writer(client, discovery, cache))
            yield _Collector(client, cache, settings.name, foreign)


class _Collector:
    def __init__(self, client: Client, cache: Cache, name: str | None, foreign: set[str]) -> None:
        self.cache = cache
        self._client = client
        self._name = name
        self._foreign = foreign
        self._listed: set[GroupKind] = set()
        self._denied: set[GroupKind] = set()

    async def cluster_status(self) -> ClusterStatus:
        await self.cache.track(Selector(GIT_SYNC.group_kind))
        git_syncs = {key.name: obj for key, obj in self.cache.of(GIT_SYNC.group_kind).items()}
        names = [self._name] if self._name else sorted(git_syncs)
        declared = {
            GroupKind.parse(kind)
            for name in names
            for kind in git_syncs.get(name, {}).get("status", {}).get("kinds", ())
        }
        children = [each for each in BUILT_IN_SELECTORS if each.kind in CHILD_KINDS]
        await self._track({*children, *map(declared_selector, {*KINDS, *declared})})

        tree = ObjectTree(self.cache, self._listed - self._denied)
        roots = sorted(
            (key for key, sync in tree.roots.items() if not self._name or sync in (self._name, None)),
            key=lambda key: (key.namespace or key.name, bool(key.namespace), key.kind, key.name),
        )
        causes = await self._causes(tree.unready(roots))
        nodes = [tree.node(key, causes) for key in roots]
        leases = [CONTROLLERS_LEASE, *map(sync_lease_name, names)]
        controllers, *daemons = await asyncio.gather(
            *(LeaseReader(self._client, each).host() for each in leases)
        )
        syncs = [
            sync_status(
                name,
                git_syncs.get(name),
                daemon,
                [node for node in nodes if node.sync == name],
                all_listed=not declared & self._denied,
            )
            for name, daemon in zip(names, daemons, strict=True)
        ]
        ready = (
            bool(syncs or nodes) and all(sync.ready for sync in syncs) and all(each.ready for each in nodes)
        )
        lacks_daemon = any(map(waits_for_daemon, syncs)) or (
            controllers == ""
            and any(tree.lags(key) for key, node in zip(roots, nodes, strict=True) if not node.ready)
        )
        notes = list(self._notes(syncs, nodes, lacks_daemon, git_syncs))
        return ClusterStatus(ready, syncs, nodes, notes, tally_by_kind(nodes))

    async def _track(self, selectors: set[Selector]) -> None:
        async def track(selector: Selector) -> None:
            try:
                await self.cache.track(selector)
                self._listed.add(selector.kind)
            except ApiError as error:
                if error.code != 403 or selector.kind in KINDS:
                    raise
                self._denied.add(selector.kind)

        wanted = [each for each in selectors if each.kind.group not in self._foreign]
        await asyncio.gather(*(track(each) for each in wanted if each.kind not in self._denied))

    async def _causes(self, unready: Iterable[Object]) -> dict[Key, str]:
        workloads = list(
            islice((obj for obj in unready if Key.of(obj).group_kind in _WORKLOADS), _MOST_EXPLAINED)
        )
        causes = await asyncio.gather(*(pod_problem(self._client, obj) for obj in workloads))
        return dict(zip(map(Key.of, workloads), causes, strict=True))

    def _notes(
        self, syncs: list[SyncStatus], nodes: list[Node], lacks_daemon: bool, git_syncs: Collection[str]
    ) -> Iterable[str]:
        if not syncs and not nodes:
            yield "Nothing has been synced to this cluster."
        if self._name and git_syncs and self._name not in git_syncs:
            yield f"This cluster has the syncs {', '.join(sorted(git_syncs))}: choose one with --name."
        if self._denied:
            yield f"Not checked, since you may not list them: {', '.join(sorted(map(str, self._denied)))}."
        if lacks_daemon:
            yield (
                "No daemon is running: nothing is applied or cleaned up, and specs' statuses may be "
                "stale. Run `gitops-ctl sync`."
            )
