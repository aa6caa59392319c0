"""What every controller does: hold a finalizer, converge or finalize, and say how it went in the status."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from gitops_ctl.api import release
from gitops_ctl.api.kind import SpecKind
from gitops_ctl.api.kinds import KINDS
from gitops_ctl.apply import ignore, ownership
from gitops_ctl.apply.plan import Claim, is_current, with_digest
from gitops_ctl.controllers.children import ChildWatches
from gitops_ctl.controllers.context import ControllerContext
from gitops_ctl.controllers.owners import own_suspension, parents, suspension, sync_behind, with_owners
from gitops_ctl.controllers.status import StatusBuilder
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.deletion import why_kept
from gitops_ctl.model.diagnostics import SpecError
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import finalizers, is_terminating, uid, with_finalizer
from gitops_ctl.model.order import Stage
from gitops_ctl.prune.guards.guard import Evidence
from gitops_ctl.prune.holds import Hold
from gitops_ctl.render.expansion import child_keys
from gitops_ctl.runtime.batcher import Batcher
from gitops_ctl.runtime.errors import CHANGED, Failure, ReconcileError, Retry, Waiting

Wake = tuple[Key, Stage]
_WATCHED_METADATA = (
    "uid",
    "generation",
    "labels",
    "annotations",
    "finalizers",
    "ownerReferences",
    "deletionTimestamp",
)


class Controller(ABC):
    """A kind's controller defines `converge`, and overrides the other public methods where it differs."""

    kind: ClassVar[SpecKind]
    always_finalized: ClassVar[bool] = True  # if false, `converge` also runs while the spec is being deleted

    def __init__(self, context: ControllerContext) -> None:
        self.context = context
        self.stage = self.kind.reconcile_stage
        self.cache = context.cache
        self.writer = context.writer
        self._own_crd = Batcher[None, Object | None](
            lambda _: self.writer.fetch(self.kind.crd_key, metadata_only=True)
        )
        self.releases = context.releases
        self.watches = ChildWatches(context.writer, set(self.kind.child_kinds) - KINDS.keys())

    @abstractmethod
    async def converge(self, obj: Object, status: StatusBuilder) -> None:
        """Makes the children as the spec says, and sets `Ready`."""

    async def finalize(self, obj: Object, status: StatusBuilder) -> None:
        """Cleans up after a spec that is being deleted. The finalizer is removed if this returns."""
        await self.delete_children(obj, self.children_of(obj))

    def dependents(self, obj: Object, is_going: Callable[[Object], bool]) -> list[Object]:
        """What would be deleted with this spec, and with the others that are going."""
        return self.children_of(obj)

    async def guard(self, obj: Object, evidence: Evidence) -> Hold | None:
        """This kind's reason not to prune the spec."""
        return None

    def approval(self, obj: Object) -> str | None:
        """The value of the approval annotation, for a kind whose finalizer must know of an approved prune."""
        return None

    def wakes(self, key: Key, old: Object | None, new: Object | None) -> Iterator[Wake]:
        """The specs of this kind to reconcile, now that an object of any kind has changed.

        A controller whose children are specs decides by itself which of their changes matter.
        """
        if key.group_kind == self.kind.group_kind:
            if changed_beyond_status(old, new):
                yield key, self.stage
        elif key.group_kind in self.kind.child_kinds and key.group_kind not in KINDS:
            for parent in {parent for obj in (old, new) if obj for parent in parents(obj)}:
                if parent.group_kind == self.kind.group_kind:
                    yield parent, self.stage

    async def reconcile(self, key: Key) -> None:
        obj = self.cache.get(key)
        if obj is None:
            for child in child_keys(key):
                self.context.applier.forget(child)
            return
        finalizer = self.kind.finalizer
        if ownership.is_copy(obj):  # a backup tool restored it under another name, with our finalizer
            if finalizer and is_terminating(obj):
                await self.writer.remove_finalizer(obj, finalizer)
            return
        if (
            finalizer
            and self.always_finalized
            and not (obj := await self.writer.add_finalizer(obj, finalizer))
        ):
            return
        status = StatusBuilder(obj)
        try:
            await self._attempt(obj, status)
        except ReconcileError as error:
            if error.reason != CHANGED or "status" not in obj:
                status.set("Ready", False, error.reason, str(error))
                await self._report(obj, status)
            raise
        if status.has("Ready"):
            await self._report(obj, status)

    async def _attempt(self, obj: Object, status: StatusBuilder) -> None:
        try:
            await self.watches.start()
            if not (self.always_finalized and is_terminating(obj)):
                await self.converge(obj, status)
            elif self.kind.finalizer and self.kind.finalizer in finalizers(obj):
                if await self.leaves_children(obj):
                    await self.orphan_children(obj, "its spec was deleted without its dependents")
                else:
                    await self.finalize(obj, status)
                await self.writer.remove_finalizer(obj, self.kind.finalizer)
        except SpecError as error:
            raise Failure("InvalidSpec", str(error), Retry.NEVER) from error
        except ApiError as error:
            raise Failure.of(error) from error

    async def _report(self, obj: Object, status: StatusBuilder) -> None:
        if reason := suspension(self.cache, obj):
            status.set("Suspended", True, "Suspended", reason)
        self.complete(obj, status)
        if (now := self.cache.get(Key.of(obj))) and uid(now) == uid(obj):
            await status.write(self.writer)

    def complete(self, obj: Object, status: StatusBuilder) -> None:  # noqa: B027
        """Fills in the status fields that are written after a failure too."""

    def wanted(self, child: Object, owner: Object | None = None) -> Object:
        """A rendered child as it is to be applied."""
        return with_digest(finalized(ownership.owned_by(child, owner) if owner else child))

    def claim(self, spec: Object, *also_marked: Object) -> Claim:
        marked = [*with_owners(self.cache, spec), *also_marked]
        adopting = self.context.adopting_sync
        return Claim(
            ownership.CHILDREN,
            adopt=any(well_known.annotation(each, well_known.ADOPT) == "true" for each in marked)
            or (bool(adopting) and sync_behind(self.cache, spec) == adopting),
            replace=any(well_known.annotation(each, well_known.REPLACE) == "true" for each in marked),
            ignore=ignore.recorded_on(spec),
        )

    async def apply(
        self, spec: Object, children: Sequence[Object], claim: Claim, only_check: Container[Key] = ()
    ) -> None:
        """Applies the children together: if one of them belongs to someone else, none is written."""
        if not suspension(self.cache, spec):
            awake = [each for each in children if not own_suspension(self.cache, each, spec)]
            if claim.adopt and not all(self.context.may_adopt(Key.of(each)) for each in awake):
                claim = replace(claim, adopt=False)
            await self.context.applier.apply(awake, claim, only_check)
        self.check_not_suspended(spec, children)

    async def apply_optional(self, spec: Object, child: Object, claim: Claim) -> None:
        """Applies a child by itself, so that its failure does not keep the others from changing."""
        await self.watches.require(child)
        await self.apply(spec, [child], claim)

    def check_not_suspended(self, spec: Object, children: Iterable[Object]) -> None:
        """Raises if a suspension keeps an existing child from being as its spec says."""
        for child in children:
            if (live := self.cache.get(Key.of(child))) and not is_current(child, live):
                self._check_may_change(spec, child, "changed")

    def _check_may_change(self, spec: Object, child: Object, verb: str) -> None:
        if reason := suspension(self.cache, spec) or own_suspension(self.cache, child, spec):
            raise Waiting("Suspended", f"{Key.of(child)} is not {verb} while it is suspended: {reason}")

    async def delete_surplus(self, spec: Object, children: Iterable[Object]) -> None:
        """Deletes children that a living spec no longer asks for."""

        async def delete(child: Object) -> None:
            self._check_may_change(spec, child, "deleted")
            await self._delete(spec, child)

        if surplus := list(children):
            await all_of(map(delete, surplus))

    def possible_children(self, key: Key) -> list[Key]:
        return child_keys(key)

    def children_of(self, obj: Object) -> list[Object]:
        keys = filter(self.cache.get, self.possible_children(Key.of(obj)))
        return [child for key in keys if (child := self.live_child(obj, key))]

    def live_child(self, obj: Object, key: Key) -> Object | None:
        """The object, if it is the spec's. An owner reference is enough: it would be collected."""
        if (child := self.cache.get(key)) is None:
            return None
        is_referring = (ownership.controller_of(child) or {}).get("uid") == uid(obj)
        return child if is_referring or Key.of(obj) in parents(child) else None

    async def delete_children(self, obj: Object, children: Iterable[Object]) -> None:
        await all_of(self._delete(obj, child) for child in children)

    async def _delete(self, obj: Object, child: Object) -> None:
        if why := why_kept(child):
            await self.orphan(obj, child, why)
        elif self._is_inherited(obj, child):
            raise Waiting("Terminating", f"{Key.of(child)} is now declared by itself, and has yet to move")
        elif not is_terminating(child):
            await self.writer.delete(child)
            self.context.publish(Change(Key.of(child), Action.PRUNED, child))
        self.context.applier.forget(Key.of(child))

    def _is_inherited(self, obj: Object, child: Object) -> bool:
        """Whether a commit came to declare the child while its pruned spec was still being deleted."""
        declared = (well_known.annotation(obj, well_known.STILL_DECLARED) or "").split(",")
        return str(Key.of(child)) in declared and not (
            is_terminating(child) or self.in_dying_namespace(child)
        )

    async def orphan_children(self, obj: Object, why: str) -> None:
        for child in self.children_of(obj):
            await self.orphan(obj, child, why)

    async def orphan(self, obj: Object, child: Object, why: str) -> None:
        await self.writer.disown(child, obj)
        self.context.applier.forget(Key.of(child))
        self.context.publish(Change(Key.of(child), Action.ORPHANED, child, detail=why))

    async def leaves_children(self, obj: Object) -> bool:
        """Whether a spec that is being deleted goes alone, and its children keep running."""
        return "orphan" in finalizers(obj) or await self.api_is_going()

    async def api_is_going(self) -> bool:
        """Whether the kind's CRD is being deleted. That deletes its specs, but must not stop workloads."""
        crd = await self._own_crd.ask(None)
        return crd is None or is_terminating(crd)

    def in_dying_namespace(self, obj: Object) -> bool:
        namespace = self.cache.get(NAMESPACE.key("", obj["metadata"].get("namespace", "")))
        return namespace is not None and is_terminating(namespace)


def finalized(obj: Object) -> Object:
    """The object with its kind's finalizer, if it is a spec. A Release gets one only while it is in use."""
    kind = KINDS.get(Key.of(obj).group_kind)
    return with_finalizer(obj, kind.finalizer) if kind and kind is not release.KIND else obj


async def all_of(work: Iterable[Awaitable[None]]) -> None:
    """Awaits all the work side by side, even if some fails, and then raises the first error."""
    for result in await asyncio.gather(*work, return_exceptions=True):
        if result is not None:
            raise result


def changed_beyond_status(old: Object | None, new: Object | None) -> bool:
    """Whether more than the status changed, or the status was taken away."""
    if old is None or new is None or ("status" in old and "status" not in new):
        return True
    before, after = old["metadata"], new["metadata"]
    return any(before.get(name) != after.get(name) for name in _WATCHED_METADATA)
