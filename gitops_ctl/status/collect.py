"""Reading what a status needs from a cluster: the kinds in use, Leases, and the pods of unready workloads."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager, suppress
from itertools import islice

from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.api.kinds import SPEC_KINDS
from gitops_ctl.apply.crds import foreign_groups
from gitops_ctl.apply.health_inputs import storage_classes
from gitops_ctl.apply.suspensions import SUSPENSION
from gitops_ctl.apply.writer import Writer
from gitops_ctl.config.settings import Settings
from gitops_ctl.controllers.all_kinds import CHILD_SELECTORS, declared_selector
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.connection import Address, log_in, open_cache
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.kube.informer import Selector
from gitops_ctl.model.identity import GroupKind, Key
from gitops_ctl.runtime.leader_election import CONTROLLERS_LEASE, sync_lease_name
from gitops_ctl.status.assembly import Assembler
from gitops_ctl.status.leases import LeaseReader
from gitops_ctl.status.members import discover_as_member
from gitops_ctl.status.metadata_client import MetadataClient
from gitops_ctl.status.model import ClusterStatus, Node
from gitops_ctl.status.pods import WORKLOADS, explanation
from gitops_ctl.status.queries import Queries
from gitops_ctl.status.records import APP_STATUS, Records
from gitops_ctl.status.scope import Scope, ScopeOptions, resolve_scope
from gitops_ctl.status.tree import ObjectTree

_MOST_EXPLAINED = 50  # workloads whose pods are read


async def collect_status(address: Address, settings: Settings, options: ScopeOptions) -> ClusterStatus:
    async with open_collector(address, settings, options) as collector:
        return await collector.collect()


@asynccontextmanager
async def open_collector(
    address: Address, settings: Settings, options: ScopeOptions, *, with_history: bool = False
) -> AsyncIterator["Collector"]:
    async with MetadataClient(await log_in(address)) as metadata_client:
        client = metadata_client.writing_while(lambda: False)
        discovery = await discover_as_member(client, settings)
        scope = await resolve_scope(client, discovery, options)
        async with open_cache(client, discovery, namespace=scope.namespace) as cache:
            foreign: set[str] = set()
            with suppress(ApiError):  # the `view` role cannot read CRDs
                foreign = await foreign_groups(Writer(client, discovery, cache))
            collector = Collector(
                client, discovery, cache, scope, settings.name, foreign, with_history or scope != Scope()
            )
            async with aclosing(collector.queries):
                yield collector


class Collector:
    def __init__(
        self,
        client: Client,
        discovery: Discovery,
        cache: Cache,
        scope: Scope,
        sync: str | None,
        foreign: set[str],
        with_history: bool,
    ) -> None:
        """`foreign` are those of our API groups that another operator serves in this cluster."""
        self.client = client
        self.discovery = discovery
        self.cache = cache
        self.scope = scope
        self.tree = ObjectTree(cache)
        self.records = Records(cache)
        self.queries = Queries(client)
        self._foreign = foreign
        self._with_history = with_history
        self._denied: set[GroupKind] = set()
        self._hosts: dict[str, str | None] = {}  # by the name of a Lease
        self._assembler = Assembler(cache, self.tree, self.records, scope, sync, self._hosts, self._denied)

    async def collect(self) -> ClusterStatus:
        await self._list_kinds_in_use()
        leases = (
            []
            if self.scope.namespace
            else [CONTROLLERS_LEASE, *map(sync_lease_name, self._assembler.reports())]
        )
        await self._read_leases([each for each in leases if each not in self._hosts])
        await self._explain(self._assembler.shown())
        return self._assembler.cluster_status()

    async def reread_leases(self) -> bool:
        """Whether a daemon has started or stopped. A Lease expires with no event, so it cannot be watched."""
        before = dict(self._hosts)
        await self._read_leases(list(before))
        return self._hosts != before

    async def _read_leases(self, names: list[str]) -> None:
        hosts = await asyncio.gather(*(LeaseReader(self.client, name).host() for name in names))
        self._hosts.update(zip(names, hosts, strict=True))

    async def _list_kinds_in_use(self) -> None:
        await asyncio.gather(
            self.cache.track(Selector(GIT_SYNC.group_kind)), self._track([Selector(SUSPENSION)])
        )
        # The records say which apps are limited, and a team's Suspension counts only for those.
        if self._with_history or self.cache.of(SUSPENSION):
            await self._track([Selector(APP_STATUS)])
        declared = {
            GroupKind.parse(kind) for report in self._assembler.reports().values() for kind in report.kinds
        }
        wanted = {*CHILD_SELECTORS, *map(declared_selector, {*SPEC_KINDS, *declared})}
        selectors = [each for each in wanted if each.kind.group not in self._foreign]
        await self._track(selectors)
        for kind in {each.kind for each in selectors} - self._denied:
            self.tree.include(kind)
        self.tree.set_storage_classes(await storage_classes(self.cache))

    async def _track(self, selectors: Iterable[Selector]) -> None:
        async def track(selector: Selector) -> None:
            try:
                await self.cache.track(selector)
            except ApiError as error:
                if error.code != 403 or selector.kind in SPEC_KINDS:
                    raise
                self._denied.add(selector.kind)

        await asyncio.gather(*(track(each) for each in selectors if each.kind not in self._denied))
        self._denied |= self.cache.denied

    async def _explain(self, roots: list[Node]) -> None:
        unready = (node for root in roots if not root.ready for node in root.walk() if not node.ready)
        keys = dict.fromkeys(node.key for node in unready if (node.group, node.kind) in WORKLOADS)
        workloads = list(islice(filter(None, map(self.cache.get, keys)), _MOST_EXPLAINED))
        found = await asyncio.gather(*(explanation(self.queries, each) for each in workloads))
        self.tree.explain(dict(zip(map(Key.of, workloads), found, strict=True)))
