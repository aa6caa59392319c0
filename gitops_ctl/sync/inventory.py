"""Which objects in the cluster are this sync's, and their passing between a document and a spec."""

from gitops_ctl.apply import ownership
from gitops_ctl.apply.writer import Writer
from gitops_ctl.controllers.owners import parents, suspension, with_owners
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import labels
from gitops_ctl.runtime.errors import Failure
from gitops_ctl.sync.declared import Declared


class Inventory:
    def __init__(self, writer: Writer, sync: str) -> None:
        self.declared: Declared | None = None
        self.owned: set[Key] = set()
        self.manager = ownership.sync_manager(sync)
        self._handed_over: set[Key] = set()
        self._writer = writer
        self._cache = writer.cache
        self._sync = sync
        self._cache.add_indexer(self._notice)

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

    def is_handed_over(self, obj: Object) -> bool:
        """Whether we gave the object to a spec that has yet to take it. Only our label then finds it."""
        return labels(obj).get(well_known.SYNC) == self._sync and ownership.is_child(obj)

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

    def may_inherit(self, child: Object, declared: Declared) -> bool:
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

    async def hand_over(self, key: Key, declared: Declared) -> None:
        """Gives an object that we declared to the spec that now makes it, so that it keeps its UID."""
        live = self._cache.get(key)
        is_child_now = key in declared.snapshot.produced and key not in declared.snapshot.faulty
        if live and is_child_now and key in self.owned and not suspension(self._cache, live):
            await self._writer.hand_over(live, self.manager, ownership.CHILDREN)
