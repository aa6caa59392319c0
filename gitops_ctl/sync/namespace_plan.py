"""`diff --live -n`: the plan for one namespace, with the rights of a member of its team.

A member can read neither the GitSync nor our CRDs. So the cache is given stand-ins for them, made from the
namespace's AppStatuses, and the commit is narrowed to what can be compared.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from gitops_ctl.api import app_status, git_sync
from gitops_ctl.api.app_status import AppRecord, read_record
from gitops_ctl.api.crd import crd
from gitops_ctl.api.kinds import ALL_KINDS, BINDING, PROFILE
from gitops_ctl.apply import suspensions
from gitops_ctl.apply.dry_run_writer import DryRunWriter
from gitops_ctl.apply.plan import Step
from gitops_ctl.controllers.all_kinds import OUR_CRDS, declared_selector
from gitops_ctl.diff.findings import Phrase, phrase
from gitops_ctl.git.tree import Tree
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.connection import Address, connect, open_cache
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.kube.informer import Selector
from gitops_ctl.load.predictions import refused_by_admission
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import JOB
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.deletion import HoldCode
from gitops_ctl.model.diagnostics import Diagnostic, Fatal
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import with_metadata
from gitops_ctl.order.graph import DependencyGraph
from gitops_ctl.prune.holds import few_of
from gitops_ctl.status.members import discover_as_member
from gitops_ctl.sync.commit import Commit, settings_for_sync
from gitops_ctl.sync.dry_run import OUR_FINALIZERS, WORKING_TREE, LivePlan, notes_on, simulate, start_loading
from gitops_ctl.sync.ordering.jobs import TTL
from gitops_ctl.sync.records.file_index import recorded_files
from gitops_ctl.sync.records.parts import file_digest, file_of

_APP_STATUS = app_status.KIND.group_kind
_RBAC_REFUSAL = re.compile(r'is forbidden: User ".*" cannot \w+ resource')
_STAND_IN = {"uid": "stand-in", "resourceVersion": "1", "generation": 1}


class _MemberWriter(DryRunWriter):
    """A dry run takes the right to write. Without it, as for a Website, the change is shown unchecked."""

    def may_be_accepted_in_a_real_sync(self, key: Key, refusal: str) -> bool:
        return bool(_RBAC_REFUSAL.search(refusal)) or super().may_be_accepted_in_a_real_sync(key, refusal)

    async def preview_replacement(self, step: Step) -> None:
        try:
            await super().preview_replacement(step)
        except ApiError as error:
            if not _RBAC_REFUSAL.search(str(error)):
                raise

    async def fetch(
        self, key: Key, *, metadata_only: bool = False, api_version: str | None = None
    ) -> Object | None:
        if key.namespace != self.cache.namespace or key.group_kind in self.cache.denied:
            return self.cache.get(key)
        return await super().fetch(key, metadata_only=metadata_only, api_version=api_version)

    async def fetch_all(self, kind: GroupKind, namespace: str = "", *, whole: bool = False) -> list[Object]:
        resource = self.discovery.find(kind)
        inside = self.cache.namespace if resource and resource.namespaced else ""
        return await super().fetch_all(kind, namespace or inside, whole=whole)


async def plan_namespace(
    tree: Tree, cluster: str | None, address: Address, adopt: bool, namespace: str
) -> LivePlan:
    settings = settings_for_sync(tree, cluster)
    async with connect(address) as client:
        loading = start_loading(tree, settings)
        discovery = await discover_as_member(client, settings)
        async with open_cache(client, discovery, namespace=namespace) as cache:
            view = _NamespaceView(cache, str(settings.name))
            await view.prepare()
            snapshot = await loading

            async def commit() -> Commit:
                return Commit(WORKING_TREE, await view.narrowed(snapshot))

            writer = _MemberWriter(client, discovery, cache, OUR_FINALIZERS)
            changes = await simulate(writer, settings, commit, {}, adopt=adopt)
            notes = [*view.notes, *notes_on(writer, snapshot)]
    admission = refused_by_admission(snapshot, namespace)
    return LivePlan(
        snapshot, view.own_changes(snapshot, changes), [], notes, admission, view.concerns(snapshot)
    )


class _NamespaceView:
    def __init__(self, cache: Cache, sync: str) -> None:
        self.notes: list[Phrase] = []
        self._cache = cache
        self._sync = sync
        self._namespace = cache.namespace
        self._records: list[AppRecord] = []

    async def prepare(self) -> None:
        """Call before the sync is assembled. It lists no spec, since the sync has to see those arrive."""
        cache = self._cache
        await cache.track(OUR_CRDS, Selector(git_sync.KIND.group_kind), Selector(_APP_STATUS))
        if _APP_STATUS in cache.denied:
            raise Fatal(f"you may not read AppStatuses in {self._namespace}: -n needs the `view` role there")
        records = map(read_record, cache.of(_APP_STATUS).values())
        self._records = [record for record in records if record.sync == self._sync]
        if not self._records:
            raise Fatal(
                f"the sync {self._sync} has no record in the namespace {self._namespace}: check -n and "
                "--context. For a namespace that is new to it, leave out -n"
            )
        for kind in ALL_KINDS.values():
            established = {"conditions": [{"type": "Established", "status": "True"}]}
            cache.assume(kind.crd_key, {**with_metadata(crd(kind), **_STAND_IN), "status": established})
        annotations = {well_known.SUSPENSIONS_MOVED: "true"}
        if reason := self._records[0].suspension:
            annotations[well_known.SUSPENDED] = reason
        stand_in = {
            "apiVersion": git_sync.KIND.api_version,
            "kind": git_sync.KIND.kind,
            "metadata": {"name": self._sync, "annotations": annotations, **_STAND_IN},
            "status": {"kinds": sorted({kind for record in self._records for kind in record.kinds})},
        }
        cache.assume(Key.of(stand_in), stand_in)

    async def narrowed(self, snapshot: Snapshot) -> Snapshot:
        """The commit, with what cannot be compared set aside. Await it once the sync has started."""
        cache, namespace = self._cache, self._namespace
        inside = {key for key in snapshot.documents if key.namespace == namespace}
        await cache.track(*{declared_selector(key.group_kind) for key in inside})
        self._assume_suspensions(inside | {key for key in snapshot.produced if key.namespace == namespace})
        may_have_run = {
            key
            for key in inside
            if key in snapshot.order.hooks
            or key in snapshot.order.runs
            or (key.group_kind == JOB and not cache.get(key) and TTL in snapshot.documents[key].body["spec"])
        }
        reach_out = {
            maker
            for key, makers in snapshot.produced.items()
            if key.namespace != namespace
            for maker in makers
            if maker in inside and maker.group_kind in (BINDING, PROFILE)
        }
        denied = {key for key in inside if key.group_kind in cache.denied}
        recorded = {GroupKind.parse(kind) for record in self._records for kind in record.kinds}
        leaving = (recorded & cache.denied) - {key.group_kind for key in denied}
        self._mention("you may not read them", denied | {kind.key(namespace, "*") for kind in leaving})
        self._mention("only the platform can see whether they have run", may_have_run - denied)
        self._mention("they make sites in other namespaces", reach_out)
        documents = {key: snapshot.documents[key] for key in inside - denied - may_have_run - reach_out}
        return replace(
            snapshot,
            documents=documents,
            faulty={*snapshot.faulty, *(inside - documents.keys())},
            order=DependencyGraph(),
        )

    def _assume_suspensions(self, keys: Iterable[Key]) -> None:
        reasons = {each.object: each.message for record in self._records for each in record.suspended}
        for key in keys if reasons else ():
            if reason := reasons.get(str(key)):
                # The cache holds only objects of its namespace, whatever key they are under.
                stand_in = suspensions.manifest(suspensions.team_key(key), key, reason)
                self._cache.assume(suspensions.platform_key(key), with_metadata(stand_in, **_STAND_IN))

    def concerns(self, snapshot: Snapshot) -> Callable[[Diagnostic], bool]:
        """False for the errors of other teams, such as in a SOPS file to which a member has no key."""
        files = {file_of(each) for key, each in snapshot.declared.items() if key.namespace == self._namespace}
        digests = {each for record in self._records for each in recorded_files(record)}

        def is_own(diagnostic: Diagnostic) -> bool:
            app, file = snapshot.apps.get(diagnostic.app), diagnostic.position.file
            if app and app.settings.namespaces:
                return self._namespace in app.settings.namespaces
            return app is None or file in files or file_digest(file) in digests

        return is_own

    def own_changes(self, snapshot: Snapshot, changes: Iterable[Change]) -> list[Change]:
        """A mass deletion is judged against the whole app, which a member sees only if it is all here."""
        apps = [app.settings for app in snapshot.apps.values()]
        whole = {app.name for app in apps if app.namespaces == frozenset([self._namespace])}
        own = []
        for change in (each for each in changes if each.key.namespace == self._namespace):
            app = well_known.annotation(change.before, well_known.APP) if change.before else None
            is_unsure = change.code is HoldCode.MASS_DELETION and app not in whole
            own.append(
                Change(change.key, Action.PRUNED, change.before, checked=False) if is_unsure else change
            )
        return own

    def _mention(self, why: str, keys: set[Key]) -> None:
        if keys:
            self.notes.append(phrase(f"Not compared, since {why}: {{}}", few_of(map(str, sorted(keys)))))
