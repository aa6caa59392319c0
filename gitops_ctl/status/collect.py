"""Gathering what `status` shows: once from lists, or again whenever a watch brings news."""

import asyncio
import time
from collections import Counter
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
from gitops_ctl.status.metadata_client import MetadataClient, SeenLease, pod_problem
from gitops_ctl.status.tree import ClusterStatus, Node, ObjectTree, SyncState, sync_state

_WORKLOADS = {("apps", "Deployment"), ("apps", "StatefulSet"), ("apps", "DaemonSet"), ("batch", "Job")}
_NOT_FOR_A_DAEMON = ("Synced", "Failed", "Held", "Suspended")  # a daemon would change none of these
_MOST_EXPLAINED = 30  # workloads whose pods are read
_GLANCE_SECONDS = 5  # a Lease runs out with no event, and pods are too many to watch
_LEAST_PAUSE = 0.2


async def collect_status(address: Address, settings: Settings) -> ClusterStatus:
    async with _open(address, settings) as collector:
        return await collector.cluster_status()


async def watch(address: Address, settings: Settings, show: Callable[[ClusterStatus], None]) -> None:
    async with _open(address, settings) as collector:
        news, last = asyncio.Event(), None
        collector.cache.listeners.append(lambda *_: news.set())
        collector.cache.follow()
        while True:
            news.clear()
            started = time.process_time()
            try:
                cluster_status = await collector.cluster_status()
            except ApiError as error:
                if last is None or not error.retryable:
                    raise
                cluster_status = ClusterStatus(False, [], [], [str(error)])
            if cluster_status != last:
                show(last := cluster_status)
            # A busy cluster must not keep a core busy too.
            await asyncio.sleep(max(_LEAST_PAUSE, 2 * (time.process_time() - started)))
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), _GLANCE_SECONDS)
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
        records = {key.name: obj for key, obj in self.cache.of(GIT_SYNC.group_kind).items()}
        names = [self._name] if self._name else sorted(records)
        declared = {
            GroupKind.parse(kind)
            for name in names
            for kind in records.get(name, {}).get("status", {}).get("kinds", ())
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
            *(SeenLease(self._client, each).host() for each in leases)
        )
        found = Counter(tree.roots.values())
        syncs = [
            sync_state(name, records.get(name), daemon, None if declared & self._denied else found[name])
            for name, daemon in zip(names, daemons, strict=True)
        ]
        ready = (
            bool(syncs or nodes) and all(sync.ready for sync in syncs) and all(each.ready for each in nodes)
        )
        lacks_daemon = any(sync.daemon == "" and sync.reason not in _NOT_FOR_A_DAEMON for sync in syncs) or (
            controllers == ""
            and any(tree.lags(key) for key, node in zip(roots, nodes, strict=True) if not node.ready)
        )
        return ClusterStatus(ready, syncs, nodes, list(self._notes(syncs, nodes, lacks_daemon, records)))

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
        self, syncs: list[SyncState], nodes: list[Node], lacks_daemon: bool, records: Collection[str]
    ) -> Iterable[str]:
        if not syncs and not nodes:
            yield "Nothing has been synced to this cluster."
        if self._name and records and self._name not in records:
            yield f"This cluster has the syncs {', '.join(sorted(records))}: choose one with --name."
        if self._denied:
            yield f"Not checked, since you may not list them: {', '.join(sorted(map(str, self._denied)))}."
        if lacks_daemon:
            yield (
                "No daemon is running: nothing is applied or cleaned up, and specs' statuses may be "
                "stale. Run `gitops-ctl sync`."
            )
