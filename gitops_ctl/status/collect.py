"""Reading a cluster's status: which kinds to list, and putting syncs, apps and objects together."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import aclosing, asynccontextmanager, suppress
from itertools import islice

from msgspec.structs import replace

from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.api.hints import closest
from gitops_ctl.api.kinds import SPEC_KINDS
from gitops_ctl.apply.crds import foreign_groups
from gitops_ctl.apply.health_inputs import storage_classes
from gitops_ctl.apply.suspensions import SUSPENSION
from gitops_ctl.apply.writer import Writer
from gitops_ctl.config.settings import Settings
from gitops_ctl.controllers.all_kinds import CHILD_SELECTORS, declared_selector
from gitops_ctl.kube import credentials
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.connection import Address, open_cache
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.kube.informer import Selector
from gitops_ctl.model.identity import GroupKind, Key
from gitops_ctl.runtime.leader_election import CONTROLLERS_LEASE, sync_lease_name
from gitops_ctl.status.leases import LeaseReader
from gitops_ctl.status.members import discover_as_member
from gitops_ctl.status.metadata_client import MetadataClient
from gitops_ctl.status.model import AppStatus, ClusterStatus, Node, SyncStatus
from gitops_ctl.status.pods import WORKLOADS, explanation
from gitops_ctl.status.queries import Queries
from gitops_ctl.status.records import APP_STATUS, Records
from gitops_ctl.status.reports import app_report, namespace_report
from gitops_ctl.status.scope import Request, Scope, resolve_scope
from gitops_ctl.status.syncs import NOT_SYNCED, Report, git_sync_report, sync_status, waits_for_daemon
from gitops_ctl.status.tally import tally_by_kind
from gitops_ctl.status.tree import ObjectTree

_MOST_EXPLAINED = 50  # workloads whose pods are read


async def collect_status(address: Address, settings: Settings, request: Request) -> ClusterStatus:
    async with open_collector(address, settings, request) as collector:
        return await collector.collect()


@asynccontextmanager
async def open_collector(
    address: Address, settings: Settings, request: Request, *, with_history: bool = False
) -> AsyncIterator["Collector"]:
    async with MetadataClient(credentials.load(*address)) as metadata_client:
        client = metadata_client.writing_while(lambda: False)
        discovery = await discover_as_member(client, settings)
        scope = await resolve_scope(client, discovery, request)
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
        self._sync = sync
        self._foreign = foreign
        self._with_history = with_history
        self._denied: set[GroupKind] = set()
        self._hosts: dict[str, str | None] = {}  # by the name of a Lease

    async def collect(self) -> ClusterStatus:
        await self._list_kinds_in_use()
        leases = [] if self.scope.namespace else [CONTROLLERS_LEASE, *map(sync_lease_name, self._reports())]
        await self._read_leases([each for each in leases if each not in self._hosts])
        await self._explain(self._shown())

        # Nothing is awaited from here on, so all parts describe the same moment.
        reports, shown = self._reports(), self._shown()
        roots = [self.tree.node(key) for key in self.tree.roots()] if self.scope.object else shown
        syncs = [self._sync_status(*each, roots) for each in self._narrowed(reports).items()]
        notes = list(self._why_empty(reports, syncs, shown))
        ready = not notes and all(sync.ready for sync in syncs) and all(node.ready for node in shown)
        notes += self._warnings(reports, syncs, shown)
        return ClusterStatus(
            ready, syncs, shown, notes, tally_by_kind(shown), self.scope.namespace, self.scope != Scope()
        )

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
        declared = {GroupKind.parse(kind) for report in self._reports().values() for kind in report.kinds}
        wanted = {*CHILD_SELECTORS, *map(declared_selector, {*SPEC_KINDS, *declared})}
        selectors = [each for each in wanted if each.kind.group not in self._foreign]
        await self._track(selectors)
        for kind in {each.kind for each in selectors} - self._denied:
            self.tree.include(kind)
        self.tree.judge_claims_by(await storage_classes(self.cache))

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

    def _sync_names(self) -> list[str]:
        if self.scope.namespace:
            return sorted({record.sync for record in self.records.all()})
        return sorted(key.name for key in self.cache.of(GIT_SYNC.group_kind))

    def _reports(self) -> dict[str, Report]:
        names = [name for name in self._sync_names() if self._sync in (None, name)]
        if self.scope.namespace:
            records = self.records.all()
            return {name: namespace_report([each for each in records if each.sync == name]) for name in names}
        git_syncs = self.cache.of(GIT_SYNC.group_kind)
        reports = {name: git_sync_report(git_syncs[GIT_SYNC.group_kind.key("", name)]) for name in names}
        return reports or ({self._sync: NOT_SYNCED} if self._sync else {})

    def _shown(self) -> list[Node]:
        if self.scope.object:
            ancestry = self.tree.ancestry(self.scope.object)
            in_scope = ancestry and self._is_in_scope(self.tree.node(ancestry[0]))
            if not in_scope:
                return []
            owner = {"owner": str(ancestry[-2])} if ancestry[1:] else {}
            return [replace(self.tree.node(self.scope.object), **owner)]
        return list(filter(self._is_in_scope, map(self.tree.node, self.tree.roots())))

    def _is_in_scope(self, root: Node) -> bool:
        return self.scope.app in (None, root.app) and (self._sync is None or root.sync in (self._sync, None))

    def _narrowed(self, reports: dict[str, Report]) -> dict[str, Report]:
        """Only the chosen app, or the app of the chosen object."""
        app = self.scope.app
        if self.scope.object and (ancestry := self.tree.ancestry(self.scope.object)):
            root = self.tree.node(ancestry[0])
            reports, app = {name: each for name, each in reports.items() if name == root.sync}, root.app
        elif self.scope.object:  # it may be declared, and have failed to be created
            issues = (issue for each in reports.values() for issue in (*each.failures, *each.waiting))
            app = next((issue.app for issue in issues if issue.object == str(self.scope.object)), app or "")
        if app is None:
            return reports
        having = {name: each for name, each in reports.items() if app in (one.name for one in each.apps)}
        return {name: app_report(each, app) for name, each in having.items()}

    def _sync_status(self, name: str, report: Report, roots: list[Node]) -> SyncStatus:
        apps = {app.name for app in report.apps} if self.scope.object else set()
        own = [root for root in roots if root.sync == name and (not apps or root.app in apps)]
        sync = sync_status(name, report, self._hosts.get(sync_lease_name(name)), own, self._denied)
        return replace(sync, apps=[self._with_commit(name, app) for app in sync.apps])

    def _with_commit(self, sync: str, app: AppStatus) -> AppStatus:
        entries = (entry for record in self.records.of(sync, app.name) for entry in record.history)
        entry = next((each for each in entries if each.revision == app.revision), None)
        return replace(app, subject=entry.subject, author=entry.author) if entry else app

    def _why_empty(
        self, reports: dict[str, Report], syncs: list[SyncStatus], shown: list[Node]
    ) -> Iterator[str]:
        place = f"the namespace {self.scope.namespace}" if self.scope.namespace else "this cluster"
        key, app = self.scope.object, self.scope.app
        if app is not None and not any(app == each.name for one in reports.values() for each in one.apps):
            near = closest(app, (each.name for report in reports.values() for each in report.apps))
            yield f"There is no app {app} in {place}" + (f": did you mean {near}?" if near else ".")
        elif key and not shown:
            if key.group_kind in self._denied:
                yield f"You may not list the kind {key.group_kind} in {place}."
            else:
                yield f"{key} is not among the objects that gitops-ctl manages in {place}."
        elif not syncs and not shown:
            yield f"Nothing has been synced to {place}."

    def _warnings(
        self, reports: dict[str, Report], syncs: list[SyncStatus], shown: list[Node]
    ) -> Iterator[str]:
        if self._sync and (names := self._sync_names()) and self._sync not in names:
            place = "namespace" if self.scope.namespace else "cluster"
            yield f"This {place} has the syncs {', '.join(names)}: choose one with --name."
        elif self.scope.namespace and not reports and any(node.sync for node in shown):
            yield "Commits and errors are not shown: no sync of this release has reported on this namespace."
        in_use = {*map(str, SPEC_KINDS), *(kind for report in reports.values() for kind in report.kinds)}
        if (unchecked := in_use.intersection(map(str, self._denied))) and not self.scope.object:
            yield f"Not checked, since you may not list them: {', '.join(sorted(unchecked))}."
        if any(map(waits_for_daemon, syncs)) or (
            self._hosts.get(CONTROLLERS_LEASE) == ""
            and any(self.tree.lags(node.key) for node in shown if not node.ready)
        ):
            yield (
                "No daemon is running: nothing is applied or cleaned up, and specs' statuses may be "
                "stale. Run `gitops-ctl sync`."
            )
