"""Keeping each document of the commit applied."""

from collections.abc import Callable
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
from gitops_ctl.controllers.owners import parents, suspension
from gitops_ctl.load.snapshot import Document, Snapshot
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import CRD, NAMESPACE
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import labels, with_metadata
from gitops_ctl.order.waves import RUNNABLE
from gitops_ctl.runtime.errors import Failure, Waiting
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.sync.chart_version import check_chart_version
from gitops_ctl.sync.declared import Declared
from gitops_ctl.sync.inventory import Inventory
from gitops_ctl.sync.limits import check_limits, may_adopt
from gitops_ctl.sync.ordering.turns import Ordering
from gitops_ctl.sync.pruning.update_guard import UpdateGuard
from gitops_ctl.sync.random_values.filler import RandomValues
from gitops_ctl.sync.served_kinds import ServedKinds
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
        self.inventory = Inventory(writer, store.key.name)
        self.kinds = ServedKinds(writer)
        self.ordering = Ordering(writer, events, store, self.inventory.manager)
        self._ignored: dict[Key, ignore.Rules] = {}
        self._random_values = RandomValues(writer)
        self._writer = writer
        self._cache = writer.cache
        self._applier = applier
        self._store = store
        self._updates = updates
        self._adopt = adopt
        self._is_controlling = is_controlling
        self._cache.add_indexer(self._notice_job)

    def take(self, snapshot: Snapshot) -> list[Key]:
        """Starts to enforce a commit. Returns the objects that it changes, and those that it leaves out."""
        old = self.inventory.declared.documents if self.inventory.declared else {}
        declared = self.inventory.declared = Declared(
            snapshot, self.inventory.declared, self.ordering.not_to_repeat()
        )
        self._store.jobs.keep_only(lambda job: declared.wants(job) or declared.is_unreadable(job))
        was_ignored = self._ignored
        self._ignored = ignore.by_document(snapshot.settings.ignore, declared.documents, snapshot.produced)
        changed = [
            key
            for key, document in declared.documents.items()
            if old.get(key) is not document or was_ignored.get(key) != self._ignored.get(key)
        ]
        left_out = (old.keys() | self.inventory.owned).difference(declared.documents)
        return self.ordering.take(snapshot, [*changed, *left_out])

    def _notice_job(self, key: Key, old: Object | None, new: Object | None) -> None:
        if key.group_kind in RUNNABLE:
            self._store.jobs.notice(old, self._cache.get(key))

    async def reconcile(self, key: Key) -> None:
        declared = self.inventory.declared
        if declared is None:
            return
        document = declared.documents.get(key)
        if document is None:
            self._applier.forget(key)
            self.ordering.forget(key)
            self.kinds.unrecognised.pop(key, None)
            await self.inventory.hand_over(key, declared)
            return
        try:
            filled = await self._random_values.filled(document, declared.documents)
            await self.ordering.in_turn(
                document, self._marked(filled), partial(self._apply, filled, declared)
            )
        except Failure as failure:
            where = document.locate(())
            raise Failure(failure.reason, f"{where}: {failure}", failure.retry, failure.after) from None

    async def _apply(self, document: Document, declared: Declared, body: Object) -> None:
        key = document.key
        await self.kinds.check(document, body["apiVersion"])
        if key.group_kind not in self._store.kinds:
            await self._store.note_kinds(declared.kinds)
        await self._cache.track(declared_selector(key.group_kind))
        if key.group_kind in CHILD_KINDS:  # it may be a spec's child until now
            await self._cache.track(child_selector(key.group_kind))
        live = self._cache.get(key)
        if key.group_kind in RUNNABLE and self._store.jobs.has_expired(body, live):
            return
        if reason := self._store.suspension or self._suspension(document, live):
            if not is_current(body, live) or key not in self.inventory.owned:
                raise Waiting("Suspended", f"its change is not applied while it is suspended: {reason}")
            return
        if document.asks_for_version and not is_current(body, live):
            await check_chart_version(self._writer.client, declared.snapshot.settings)
        adopt = self._adopt or well_known.annotation(body, well_known.ADOPT) == "true"
        await self._updates.check(key, declared.snapshot, adopt=adopt)
        namespace = NAMESPACE.key("", key.namespace)
        if (
            not self._is_controlling()
            and namespace in declared.snapshot.produced
            and not self._cache.get(namespace)
        ):
            raise Waiting("NamespaceMissing", f"its namespace {key.namespace} has yet to be created")
        may_adopt_children = self._adopt and key not in declared.snapshot.unadoptable
        if may_adopt_children and key.group_kind in KINDS and not self._is_controlling():
            # Another process makes its children, and does not know of --adopt.
            body = well_known.annotated(body, {well_known.ADOPT: "true"})
        await check_limits(self._writer, document, declared.snapshot, self.inventory.manager)
        claim = Claim(
            self.inventory.manager,
            adopt=adopt and may_adopt(document),
            replace=well_known.annotation(body, well_known.REPLACE) == "true"
            or key in self.ordering.graph.runs,
            inherit=live is not None
            and ownership.is_child(live)
            and self.inventory.may_inherit(live, declared),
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
        makers = filter(
            None, map(self._cache.get, parents(live) if live and key not in self.inventory.owned else ())
        )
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
