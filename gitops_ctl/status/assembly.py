"""Putting syncs, apps and objects together as one status, narrowed to a scope. No I/O."""

from collections.abc import Iterator, Mapping, Set

from msgspec.structs import replace

from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.api.hints import closest
from gitops_ctl.api.kinds import SPEC_KINDS
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model.identity import GroupKind
from gitops_ctl.model.wording import namespace_or_cluster
from gitops_ctl.runtime.leader_election import CONTROLLERS_LEASE, sync_lease_name
from gitops_ctl.status.model import AppStatus, ClusterStatus, Node, SyncStatus
from gitops_ctl.status.reasons import Reason
from gitops_ctl.status.records import Records
from gitops_ctl.status.reports import app_report, namespace_report
from gitops_ctl.status.scope import Scope
from gitops_ctl.status.syncs import NOT_SYNCED, Report, git_sync_report, sync_status, waits_for_daemon
from gitops_ctl.status.tally import tally_by_kind
from gitops_ctl.status.tree import ObjectTree


class Assembler:
    def __init__(
        self,
        cache: Cache,
        tree: ObjectTree,
        records: Records,
        scope: Scope,
        sync: str | None,
        hosts: Mapping[str, str | None],
        denied: Set[GroupKind],
    ) -> None:
        """The caller keeps two things current: `hosts`, by the name of a Lease, and the `denied` kinds."""
        self._cache = cache
        self._tree = tree
        self._records = records
        self._scope = scope
        self._sync = sync
        self._hosts = hosts
        self._denied = denied

    def cluster_status(self) -> ClusterStatus:
        reports, shown = self.reports(), self.shown()
        roots = [self._tree.node(key) for key in self._tree.roots()] if self._scope.object else shown
        syncs = [self._sync_status(*each, roots) for each in self._narrowed(reports).items()]
        notes = list(self._why_empty(reports, syncs, shown))
        ready = not notes and all(sync.ready for sync in syncs) and all(node.ready for node in shown)
        notes += self._warnings(reports, syncs, shown)
        return ClusterStatus(
            ready, syncs, shown, notes, tally_by_kind(shown), self._scope.namespace, self._scope != Scope()
        )

    def _sync_names(self) -> list[str]:
        if self._scope.namespace:
            return sorted({record.sync for record in self._records.all()})
        return sorted(key.name for key in self._cache.of(GIT_SYNC.group_kind))

    def reports(self) -> dict[str, Report]:
        names = [name for name in self._sync_names() if self._sync in (None, name)]
        if self._scope.namespace:
            records = self._records.all()
            return {name: namespace_report([each for each in records if each.sync == name]) for name in names}
        git_syncs = self._cache.of(GIT_SYNC.group_kind)
        reports = {name: git_sync_report(git_syncs[GIT_SYNC.group_kind.key("", name)]) for name in names}
        return reports or ({self._sync: NOT_SYNCED} if self._sync else {})

    def shown(self) -> list[Node]:
        if self._scope.object:
            ancestry = self._tree.ancestry(self._scope.object)
            in_scope = ancestry and self._is_in_scope(self._tree.node(ancestry[0]))
            if not in_scope:
                return []
            owner = {"owner": str(ancestry[-2])} if ancestry[1:] else {}
            return [replace(self._tree.node(self._scope.object), **owner)]
        return list(filter(self._is_in_scope, map(self._tree.node, self._tree.roots())))

    def _is_in_scope(self, root: Node) -> bool:
        return self._scope.app in (None, root.app) and (self._sync is None or root.sync in (self._sync, None))

    def _narrowed(self, reports: dict[str, Report]) -> dict[str, Report]:
        """Only the chosen app, or the app of the chosen object."""
        app = self._scope.app
        if self._scope.object and (ancestry := self._tree.ancestry(self._scope.object)):
            root = self._tree.node(ancestry[0])
            reports, app = {name: each for name, each in reports.items() if name == root.sync}, root.app
        elif self._scope.object:  # it may be declared, and have failed to be created
            issues = (issue for each in reports.values() for issue in (*each.failures, *each.waiting))
            app = next((issue.app for issue in issues if issue.object == str(self._scope.object)), app)
            if app is None and not self._scope.namespace:
                return {}
        if app is None:
            return reports
        having = {name: each for name, each in reports.items() if app in (one.name for one in each.apps)}
        return {name: app_report(each, app) for name, each in having.items()}

    def _sync_status(self, name: str, report: Report, roots: list[Node]) -> SyncStatus:
        apps = {app.name for app in report.apps} if self._scope.object else set()
        own = [root for root in roots if root.sync == name and (not apps or root.app in apps)]
        sync = sync_status(name, report, self._hosts.get(sync_lease_name(name)), own, self._denied)
        return replace(sync, apps=[self._with_commit(name, app) for app in sync.apps])

    def _with_commit(self, sync: str, app: AppStatus) -> AppStatus:
        entries = (entry for record in self._records.of(sync, app.name) for entry in record.history)
        entry = next((each for each in entries if each.revision == app.revision), None)
        return replace(app, subject=entry.subject, author=entry.author) if entry else app

    def _why_empty(
        self, reports: dict[str, Report], syncs: list[SyncStatus], shown: list[Node]
    ) -> Iterator[str]:
        place = namespace_or_cluster(self._scope.namespace)
        key, app = self._scope.object, self._scope.app
        if app is not None and not any(app == each.name for one in reports.values() for each in one.apps):
            near = closest(app, (each.name for report in reports.values() for each in report.apps))
            yield f"There is no app {app} in {place}" + (f": did you mean {near}?" if near else ".")
        elif key and not shown:
            if key.group_kind in self._denied:
                yield f"You may not list the kind {key.group_kind} in {place}."
            else:
                yield f"{key} is not among the objects that gitops-ctl manages in {place}."
            if not syncs and any(report.failures for report in reports.values()):
                yield "A file that declares it may be in error: `gitops-ctl status` lists the errors."
        elif not syncs and not shown:
            yield f"Nothing has been synced to {place}."

    def _warnings(
        self, reports: dict[str, Report], syncs: list[SyncStatus], shown: list[Node]
    ) -> Iterator[str]:
        if self._sync and (names := self._sync_names()) and self._sync not in names:
            place = "namespace" if self._scope.namespace else "cluster"
            yield f"This {place} has the syncs {', '.join(names)}: choose one with --name."
        elif self._scope.namespace and not reports and any(node.sync for node in shown):
            yield "Commits and errors are not shown: no sync of this release has reported on this namespace."
        in_use = {*map(str, SPEC_KINDS), *(kind for report in reports.values() for kind in report.kinds)}
        if (unchecked := in_use.intersection(map(str, self._denied))) and not self._scope.object:
            yield f"Not checked, since you may not list them: {', '.join(sorted(unchecked))}."
        # A daemon that has never reached Git does not know its sync's name, so it holds only this Lease.
        host = self._hosts.get(CONTROLLERS_LEASE)
        if host and any(sync.reason == Reason.NOT_SYNCED and not sync.daemon for sync in syncs):
            yield (
                f"A daemon on {host} runs the controllers. If it is this sync's, it has yet to reach Git: "
                "see its log. Otherwise, run `gitops-ctl sync`."
            )
        elif any(map(waits_for_daemon, syncs)) or (
            self._hosts.get(CONTROLLERS_LEASE) == ""
            and any(self._tree.lags(node.key) for node in shown if not node.ready)
        ):
            yield (
                "No daemon is running: nothing is applied or cleaned up, and specs' statuses may be "
                "stale. Run `gitops-ctl sync`."
            )
