"""Keeping each document of the commit applied, and knowing which objects in the cluster are this sync's."""

from collections.abc import Callable, Set
from functools import partial

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.apply import ignore, ownership, suspensions
from gitops_ctl.apply.applier import Applier
from gitops_ctl.apply.crds import until_served
from gitops_ctl.apply.plan import Claim, is_current, with_digest
from gitops_ctl.apply.writer import Writer
from gitops_ctl.controllers.all_kinds import CHILD_KINDS, declared_selector
from gitops_ctl.controllers.children import child_selector
from gitops_ctl.controllers.controller import finalized
from gitops_ctl.controllers.owners import parents, suspension, with_owners
from gitops_ctl.load.snapshot import Document, Scope, Snapshot
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import CRD, NAMESPACE
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import labels, with_metadata
from gitops_ctl.order.waves import RUNNABLE
from gitops_ctl.runtime.errors import Failure, Retry, Waiting
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.sync.declared import Declared
from gitops_ctl.sync.limits import check_limits, may_adopt
from gitops_ctl.sync.ordering.turns import Ordering
from gitops_ctl.sync.pruning.update_guard import UpdateGuard
from gitops_ctl.sync.random_values.filler import RandomValues
from gitops_ctl.sync.store import GitSyncStore


class Documents:
    def __init__(
        self,
        writer: Writer,
        applier: Applier,
        store: GitSyncStore,
        events: EventStream,
        updates: UpdateGuard,
        adopt: bool,
        is_controlling: Callable[[], bool],
    ) -> None:
        self.declared: Declared | None = None
        self.owned: set[Key] = set()
        self._handed_over: set[Key] = set()
        self.unrecognised: dict[Key, Scope] = {}  # documents that the server has no place for
        self.foreign_groups: Set[str] = set()
        self.manager = ownership.sync_manager(store.key.name)
        self.ordering = Ordering(writer, events, store, self.manager)
        self._ignored: dict[Key, ignore.Rules] = {}
        self._random_values = RandomValues(writer)
        self._writer = writer
        self._cache = writer.cache
        self._applier = applier
        self._store = store
        self._updates = updates
        self._adopt = adopt
        self._is_controlling = is_controlling
        self._cache.add_indexer(self._notice)

    def take(self, snapshot: Snapshot) -> list[Key]:
        """Starts to enforce a commit. Returns the objects that it changes, and those that it leaves out."""
        old = self.declared.documents if self.declared else {}
        declared = self.declared = Declared(snapshot, self.declared, self.ordering.not_to_repeat())
        self._store.jobs.keep_only(lambda job: declared.wants(job) or declared.is_unreadable(job))
        was_ignored = self._ignored
        self._ignored = ignore.by_document(snapshot.settings.ignore, declared.documents, snapshot.produced)
        changed = [
            key
            for key, document in declared.documents.items()
            if old.get(key) is not document or was_ignored.get(key) != self._ignored.get(key)
        ]
        left_out = (old.keys() | self.owned).difference(declared.documents)
        return self.ordering.take(snapshot, [*changed, *left_out])

    def leave_alone(self, foreign_groups: Set[str]) -> None:
        """Documents of these API groups fail: something other than gitops-ctl provides them."""
        self.foreign_groups = foreign_groups

    def app_of(self, key: Key) -> str:
        """The app that declares the object or a spec above it, or that last did. Empty if unknown."""
        declared, obj = self.declared, self._cache.get(key)
        if declared is None:
            return ""
        if name := declared.snapshot.app_of.get(key):
            return name
        for each in with_owners(self._cache, obj) if obj else ():
            if Key.of(each) in self.owned and (name := well_known.annotation(each, well_known.APP)):
                return name
        return next(iter(declared.snapshot.apps)) if len(declared.snapshot.apps) == 1 else ""

    def _notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        obj = self._cache.get(key)
        if obj and ownership.applied_by(obj, self.manager) is not None:
            self.owned.add(key)
        else:
            self.owned.discard(key)
        if obj and self.is_handed_over(obj):
            self._handed_over.add(key)
        else:
            self._handed_over.discard(key)
        if key.group_kind in RUNNABLE:
            self._store.jobs.notice(old, obj)

    def is_handed_over(self, obj: Object) -> bool:
        """Whether we gave the object to a spec that has yet to take it. Only our label then finds it."""
        return labels(obj).get(well_known.SYNC) == self._store.key.name and ownership.is_child(obj)

    async def take_back(self, declared: Declared) -> None:
        """Takes back what we handed to a spec that left without taking it, so that it can be pruned."""
        for key in list(self._handed_over):
            obj = self._cache.get(key)
            if obj and not declared.wants(key) and not any(map(self._cache.get, parents(obj))):
                await self._writer.hand_over(obj, ownership.CHILDREN, self.manager)

    def is_declared(self, key: Key) -> bool:
        return self.declared is not None and key in self.declared.documents

    def is_leaving(self, obj: Object) -> bool:
        """Whether the object, or every spec that it is a child of, is ours and no longer in Git."""
        key = Key.of(obj)
        if key in self.owned:
            return self.declared is not None and not self.declared.wants(key)
        above = [
            parent for each in parents(obj) if each.kind != key.kind and (parent := self._cache.get(each))
        ]
        return bool(above) and all(map(self.is_leaving, above))

    async def reconcile(self, key: Key) -> None:
        declared = self.declared
        if declared is None:
            return
        document = declared.documents.get(key)
        if document is None:
            self._applier.forget(key)
            self.ordering.forget(key)
            self.unrecognised.pop(key, None)
            await self._hand_over(key, declared)
            return
        try:
            filled = await self._random_values.filled(document, declared.documents)
            await self.ordering.in_turn(
                document, self._marked(filled), partial(self._apply, filled, declared)
            )
        except Failure as failure:
            where = document.locate(())
            raise Failure(failure.reason, f"{where}: {failure}", failure.retry, failure.after) from None

    async def _check_kind(self, document: Document) -> None:
        key, discovery = document.key, self._writer.discovery
        kind, api_version = key.group_kind, document.body["apiVersion"]
        if key.group in self.foreign_groups:
            raise Failure(
                "ForeignApi", f"something other than gitops-ctl provides {key.group} here", Retry.NEVER
            )
        if self._writer.served(kind, api_version) is None:
            await discovery.refresh(max_age=1)
        resource = self._writer.served(kind, api_version)
        if resource is None and key.group in discovery.unavailable:
            raise Failure("ApiUnavailable", f"the API {api_version} is down")
        if resource is None and (served := discovery.versions(kind)):
            raise Failure("UnknownVersion", f"the cluster serves {key.kind} only as {', '.join(served)}")
        if resource is None or resource.namespaced != bool(key.namespace):
            self.unrecognised[key] = document.scope
        if resource is None:
            raise Failure(
                "UnknownKind", f"the cluster has no {key.kind} in {api_version}: is its CRD missing?"
            )
        if resource.namespaced and not key.namespace:
            raise Failure("WrongScope", f"{key.kind} is namespaced: add metadata.namespace", Retry.NEVER)
        if key.namespace and not resource.namespaced:
            fix = "this `specs` entry may not declare it" if document.scope else "remove its namespace"
            raise Failure("WrongScope", f"{key.kind} is cluster-scoped: {fix}", Retry.NEVER)
        self.unrecognised.pop(key, None)  # not sooner: pruning may run while discovery is awaited

    async def _apply(self, document: Document, declared: Declared, body: Object) -> None:
        key = document.key
        await self._check_kind(document)
        if key.group_kind not in self._store.kinds:
            await self._store.note_kinds(declared.kinds)
        await self._cache.track(declared_selector(key.group_kind))
        if key.group_kind in CHILD_KINDS:  # it may be a spec's child until now
            await self._cache.track(child_selector(key.group_kind))
        live = self._cache.get(key)
        if key.group_kind in RUNNABLE and self._store.jobs.has_expired(body, live):
            return
        if reason := self._store.suspension or self._suspension(document, live):
            if not is_current(body, live) or key not in self.owned:
                raise Waiting("Suspended", f"its change is not applied while it is suspended: {reason}")
            return
        self._updates.check(key, declared.snapshot)
        namespace = NAMESPACE.key("", key.namespace)
        if (
            not self._is_controlling()
            and namespace in declared.snapshot.produced
            and not self._cache.get(namespace)
        ):
            raise Waiting("NamespaceMissing", f"its namespace {key.namespace} has yet to be created")
        if self._adopt and key.group_kind in KINDS and not self._is_controlling():
            # Another process makes its children, and does not know of --adopt.
            body = well_known.annotated(body, {well_known.ADOPT: "true"})
        await check_limits(self._writer, document, declared.snapshot, self.manager)
        adopt = self._adopt or well_known.annotation(body, well_known.ADOPT) == "true"
        claim = Claim(
            self.manager,
            adopt=adopt and may_adopt(document),
            replace=well_known.annotation(body, well_known.REPLACE) == "true"
            or key in self.ordering.graph.runs,
            inherit=live is not None and ownership.is_child(live) and self._may_inherit(live, declared),
            secrets=document.secrets,
            ignore=self._ignored.get(key, ()),
            recreate=key in self.ordering.graph.runs,
        )
        await self._save_random_values(document, declared, body)
        await self._applier.apply([body], claim)
        if key.group_kind in RUNNABLE:
            self._store.jobs.note_applied(body, self._cache.get(key))
        if key.group_kind == CRD:
            kind = GroupKind.defined_by(body)
            for version in body["spec"]["versions"]:
                if version.get("served"):
                    await until_served(self._writer, [kind], f"{kind.group}/{version['name']}")

    async def _save_random_values(self, document: Document, declared: Declared, body: Object) -> None:
        """Before an object gets a chart's random values, the cluster must hold them for the others."""
        store = document.random_values_in and declared.documents.get(document.random_values_in)
        if store and store.key != document.key and is_current(self._marked(document), body):
            filled = await self._random_values.filled(store, declared.documents)
            await self._apply(filled, declared, self._marked(filled))

    def _suspension(self, document: Document, live: Object | None) -> str | None:
        """The commit says whose a document is: a member may have edited the marks on the live object."""
        key, sync = document.key, self._store.key.name
        if reason := suspensions.reason_for(self._cache, key, sync=sync, is_teams=document.app.limited):
            return reason
        makers = filter(None, map(self._cache.get, parents(live) if live and key not in self.owned else ()))
        return next(filter(None, (suspension(self._cache, spec) for spec in makers)), None)

    def _marked(self, document: Document) -> Object:
        with_sync = {**labels(document.body), well_known.SYNC: self._store.key.name}
        body = finalized(with_metadata(document.body, labels=with_sync))
        if document.content:
            body = well_known.annotated(body, {well_known.CONTENT: document.content})
        if run := self.ordering.run_of(document.key):
            body = well_known.annotated(body, {well_known.HOOK_RUN: run})
        body = with_digest(body, document.ciphertext)  # a digest of the plain text would let it be guessed
        return well_known.annotated(body, {well_known.APP: document.app.name})

    def _may_inherit(self, child: Object, declared: Declared) -> bool:
        """Whether a document may take over a spec's child, which then keeps its UID."""
        makers = [key for key in parents(child) if self._cache.get(key)]
        # The commit cannot both declare and produce an object, so a maker in it no longer asks for this one.
        snapshot = declared.snapshot
        is_dropped = all(
            (key in snapshot.documents or key in snapshot.produced) and key not in snapshot.faulty
            for key in makers
        )
        if makers and not (is_dropped or self.is_leaving(child)):
            raise Failure("Conflict", f"{Key.of(child)} is made by {makers[0]}")
        return bool(makers) or self.is_handed_over(child)

    async def _hand_over(self, key: Key, declared: Declared) -> None:
        """Gives an object that we declared to the spec that now makes it, so that it keeps its UID."""
        live = self._cache.get(key)
        is_child_now = key in declared.snapshot.produced and key not in declared.snapshot.faulty
        if live and is_child_now and key in self.owned and not suspension(self._cache, live):
            await self._writer.hand_over(live, self.manager, ownership.CHILDREN)
