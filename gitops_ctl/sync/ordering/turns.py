"""Applying a document only when its turn has come, and following the hooks and Jobs that others wait for."""

from collections.abc import Awaitable, Callable, Iterator, Mapping

from gitops_ctl.apply.health import has_finished, has_succeeded, health, is_running
from gitops_ctl.apply.last_applied import LastApplied, applied_version, read_back
from gitops_ctl.apply.plan import applied_digest, is_current
from gitops_ctl.apply.writer import Writer
from gitops_ctl.controllers.all_kinds import declared_selector
from gitops_ctl.load.snapshot import Document, Snapshot
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.model.order import DEPENDENCY_NOT_READY
from gitops_ctl.order.graph import DependencyGraph, Source
from gitops_ctl.order.waves import RUNNABLE, Operation
from gitops_ctl.runtime.errors import Failure, Retry, Waiting
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.sync.ordering.gate import Gate, Wait
from gitops_ctl.sync.ordering.jobs import TTL
from gitops_ctl.sync.ordering.operations import Operations
from gitops_ctl.sync.store import GitSyncStore

Apply = Callable[[Object], Awaitable[None]]


class Ordering:
    def __init__(self, writer: Writer, events: EventStream, store: GitSyncStore, manager: str) -> None:
        self.graph = DependencyGraph()
        self._writer = writer
        self._cache = writer.cache
        self._store = store
        self._manager = manager
        self._gate = Gate(writer.cache, events)
        self._operations = Operations(writer, store)
        self._documents: Mapping[Key, Document] = {}
        self._sources: dict[str, Source] = {}  # those that have hooks, by name
        self._versions: dict[str, str] = {}  # of each of those
        self._let_through: dict[Key, str | None] = {}  # the digest that was applied, or is replacing it
        self._last_applied: dict[Key, LastApplied] = {}  # of the objects that have dependencies
        self._skipped: set[Key] = set()

    def not_to_repeat(self) -> set[Key]:
        """Documents that must not be enforced once a commit breaks them: they never were, or they ran."""
        graph = self.graph
        unapplied = (key for key in self._documents if not self._gate.is_applied(key)) if graph else ()
        return {*filter(graph.has_dependencies, unapplied), *self._gate.waiting, *graph.hooks}

    def take(self, snapshot: Snapshot, changed: list[Key]) -> list[Key]:
        """Adds to the changed documents those that have to ask for their turn again."""
        before, graph, documents = self.graph, snapshot.order, snapshot.documents
        last, self._sources = self._versions, {source.name: source for source in graph.source_of.values()}
        self._versions = {name: _version(source, documents) for name, source in self._sources.items()}
        names = ((key, graph.source_of[key].name) for key in graph.hooks)
        hooks = [key for key, name in names if self._versions[name] != last.get(name)]
        changed = list(dict.fromkeys((*changed, *hooks, *(before.runs ^ graph.runs))))
        due = [*changed, *self._gate.waiting]
        self.graph, self._documents = graph, documents
        self._gate.take(graph, changed)
        self._store.jobs.follow(graph.runs)
        self._store.keep_hook_runs(lambda name: name in self._sources or bool(snapshot.unreadable_apps))
        return due

    def run_of(self, key: Key) -> str:
        """For a hook that runs, the version of its source: when that changes, the hook runs again."""
        is_run = key in self.graph.hooks and key in self.graph.runs
        return self._versions[self.graph.source_of[key].name] if is_run else ""

    async def in_turn(self, document: Document, body: Object, apply: Apply) -> None:
        """Applies the body, or while it has to wait, whatever was last applied. Raises Waiting then."""
        key, graph = document.key, self.graph
        run = self.run_of(key)
        self._gate.stop_waiting(key)
        try:
            operation = await self._operation(key, graph)
            is_due = key not in graph.hooks or operation in graph.hooks[key].waves
            (self._skipped.discard if is_due else self._skipped.add)(key)
            if is_due:
                if graph and graph.barriers(key, operation):
                    await self._apply_after_dependencies(key, body, operation, apply)
                else:
                    self._forget_applied(key)
                    await self._apply(key, body, apply)
                await self._gate.prepare_for(key)
        except BaseException:
            self._gate.note_unapplied(key)
            raise
        if self._documents.get(key) is document and self.run_of(key) == run:
            has_run = key.group_kind in RUNNABLE and self._store.jobs.has_run(body)
            is_final = not is_due or (has_run and (key in graph.hooks or not self._cache.get(key)))
            self._gate.note_applied(key, is_final=is_final)

    def forget(self, key: Key) -> None:
        self._gate.stop_waiting(key)
        self._skipped.discard(key)
        self._forget_applied(key)

    def _forget_applied(self, key: Key) -> None:
        self._let_through.pop(key, None)
        self._last_applied.pop(key, None)

    def waits(self) -> Iterator[Wait]:
        return self._gate.waits()

    def before_deletions(self) -> list[Key]:
        """The documents that their apps' deletions wait for."""
        hooks = (key for key in self.graph.early_hooks if not self._gate.is_applied(key))
        return [*self._gate.waiting, *hooks]

    def skipped_hooks(self) -> set[Key]:
        return set(self._skipped)

    def note_progress(self) -> None:
        """Call before a report, so that it records the installs that have finished."""
        for name, source in self._sources.items():
            self._operations.note_progress(source, self._versions[name], self._gate.is_applied)

    async def _operation(self, key: Key, graph: DependencyGraph) -> Operation:
        if (source := graph.source_of.get(key)) is None:
            return Operation.UPGRADE
        return await self._operations.of(source, self._versions[source.name], graph)

    async def _apply_after_dependencies(
        self, key: Key, body: Object, operation: Operation, apply: Apply
    ) -> None:
        """Only a change waits. Once it is applied, drift is repaired whatever becomes of the dependencies."""
        if self._writer.discovery.find(key.group_kind):
            await self._cache.track(declared_selector(key.group_kind))
        wanted = applied_digest(body)
        has_passed = (
            self._let_through.get(key) == wanted
            or is_current(body, self._cache.get(key))
            or self._store.jobs.has_run(body)
        )
        barrier = None if has_passed else self._gate.closed_barrier(key, operation)
        if barrier and not self._writer.has_happened(False):
            self._gate.wait(key, barrier)
            if key not in self.graph.runs:
                await self._repair_drift(key, apply)
            raise Waiting(DEPENDENCY_NOT_READY, f"it waits for {barrier.name}")
        before = self._cache.get(key)
        try:
            await self._apply(key, body, apply)
        finally:
            # A change that was refused or suspended has to ask again, as a newer commit may add to its wait.
            live = self._cache.get(key)
            if is_current(body, live) or (before and (live is None or is_terminating(live))):
                self._let_through[key], self._last_applied[key] = wanted, LastApplied(body)

    async def _repair_drift(self, key: Key, apply: Apply) -> None:
        live, last = self._cache.get(key), self._last_applied.get(key)
        if live and not (last and last.is_true_of(live)):
            last = await self._read_back(live)
        if last:
            self._last_applied[key] = last
            await apply(last.body_for(live, self._manager))

    async def _read_back(self, live: Object) -> LastApplied | None:
        """The cache has the server's preferred API version, which may not be the one that was applied."""
        key, version = Key.of(live), applied_version(live, self._manager)
        if version and version != live["apiVersion"] and self._writer.served(key.group_kind, version):
            live = await self._writer.fetch(key, api_version=version) or live
        return read_back(live, self._manager)

    async def _apply(self, key: Key, body: Object, apply: Apply) -> None:
        await (self._run(key, body, apply) if key in self.graph.runs else apply(body))

    async def _run(self, key: Key, body: Object, apply: Apply) -> None:
        spec, live = body.get("spec", {}), self._cache.get(key)
        is_outdated = live is not None and not is_current(body, live)
        if live and is_outdated and is_running(live) and not self._writer.has_happened(has_finished(live)):
            raise Waiting(
                DEPENDENCY_NOT_READY, "it waits for its earlier run to end; delete the Job to stop that"
            )
        # A Job gets its TTL only once its success is on record, or it could vanish with its outcome.
        has_ttl = live is not None and not is_outdated and TTL in live["spec"]
        await apply(body if has_ttl else {**body, "spec": {name: spec[name] for name in spec if name != TTL}})
        if (live := self._cache.get(key)) is None:
            return
        if (state := health(live)).stalled:
            message = f"{state.message}; change it, or delete it, to run it again"
            raise Failure("JobFailed", message, Retry.NEVER)
        if has_succeeded(live) and TTL in spec and TTL not in live["spec"]:
            await self._store.save()
            ttl = {"op": "add", "path": f"/spec/{TTL}", "value": spec[TTL]}
            await self._writer.patch(live, [ttl], manager=self._manager)
        if key in self.graph.hooks and not self._writer.has_happened(has_succeeded(live)):
            raise Waiting(DEPENDENCY_NOT_READY, "this hook is still running")


def _version(source: Source, documents: Mapping[Key, Document]) -> str:
    """A digest of a SOPS document's plain text would let it be guessed."""
    return digest([documents[key].ciphertext or documents[key].body for key in sorted(source.members)])
