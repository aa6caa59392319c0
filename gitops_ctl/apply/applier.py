"""Carries out plans: makes a set of objects as desired, and reports each change."""

import time
from collections.abc import Awaitable, Callable, Container, Sequence
from dataclasses import replace
from typing import NamedTuple

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.apply import crds, kept_values, ownership, refusals
from gitops_ctl.apply.custom_kinds import CustomKinds
from gitops_ctl.apply.drift_backoff import DriftBackoff
from gitops_ctl.apply.plan import Claim, Step, app_of, applied_digest, has_unwanted_fields, is_current, plan
from gitops_ctl.apply.writer import Writer, is_stale
from gitops_ctl.kube.cache import Index
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import AUTOSCALER, CRD, NAMESPACE
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating, resource_version, uid
from gitops_ctl.runtime.errors import CHANGED, Failure, Retry, Waiting

_TRIES = 4
_NEW_SCHEMA_SECONDS = 5  # the server validates against a CRD's old schema for a moment after it changes


def scaled_by(autoscaler: Object) -> list[Key]:
    target = {"apiVersion": "apps/v1", **autoscaler["spec"]["scaleTargetRef"]}
    return [ownership.owner_key(target, autoscaler["metadata"]["namespace"])]


class _Seen(NamedTuple):
    wanted: object
    uid: str
    version: str


class Applier:
    def __init__(
        self,
        writer: Writer,
        record: Callable[[Change], None],
        objection_to_deleting: Callable[[Object], Awaitable[str | None]],
    ) -> None:
        self._writer = writer
        self._cache = writer.cache
        self._record = record
        self._objection_to_deleting = objection_to_deleting
        self._autoscalers = Index(self._cache, AUTOSCALER, scaled_by)
        self._custom_kinds = CustomKinds(writer)
        self._backoff = DriftBackoff()
        self._settled: dict[Key, _Seen] = {}
        self._refused: dict[Key, tuple[object, Failure]] = {}
        self._replacing: dict[Key, Object] = {}
        self._new_namespaces: set[str] = set()  # made in this burst of work, so nothing else is in them yet
        self._schema_is_new_until = 0.0
        self._cache.add_indexer(self._notice)

    def forget_new_namespaces(self) -> None:
        """Once a burst of work is over, others may have put objects in the namespaces that it made."""
        self._new_namespaces.clear()

    def forget(self, key: Key) -> None:
        """Drops what is remembered of an object that is no longer wanted."""
        for memory in (self._settled, self._refused, self._replacing):
            memory.pop(key, None)
        self._backoff.forget(key)

    def _notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        if key.group_kind == CRD:
            self._refused.clear()
        elif key.group_kind == NAMESPACE and new is None:
            self._new_namespaces.discard(key.name)
        elif key.group_kind == AUTOSCALER and old and (target := scaled_by(old)[0]) in self._settled:
            self._settled[target] = self._settled[target]._replace(version="")

    async def apply(self, wanted: Sequence[Object], claim: Claim, only_check: Container[Key] = ()) -> None:
        """Applies the objects, which have their digests, in order.

        If one belongs to someone else, or taking one over would fail, none is written.
        """
        objects = {Key.of(obj): obj for obj in wanted}
        live = {key: self._cache.get(key) for key in objects}
        for tries_left in reversed(range(_TRIES)):
            try:
                await self._apply(objects, live, claim, only_check)
                return
            except ApiError as error:
                if not is_stale(error):
                    raise Failure.of(error) from error
                if not tries_left:
                    raise Failure(CHANGED, str(error), Retry.SOON) from error
            try:
                live = {key: await self._writer.fetch(key) for key in objects}
            except ApiError as error:
                raise Failure.of(error) from error

    async def _apply(
        self,
        objects: dict[Key, Object],
        live: dict[Key, Object | None],
        claim: Claim,
        only_check: Container[Key],
    ) -> None:
        for key, obj in objects.items():
            # The cache has the server's preferred API version, but a write is planned in the desired one.
            found = live[key]
            if found and found["apiVersion"] != obj["apiVersion"] and self._plan(key, obj, found, claim):
                live[key] = await self._writer.fetch(key, api_version=obj["apiVersion"])
        steps = [step for key, obj in objects.items() if (step := self._plan(key, obj, live[key], claim))]
        # Look for existing objects first: to find one halfway through would leave the earlier ones written.
        for index, step in enumerate(steps[1:], 1):
            if step.live is None and not self._is_in_new_namespace(step.key, steps):
                live[step.key] = await self._writer.fetch(step.key)
                steps[index] = self._plan(step.key, objects[step.key], live[step.key], claim) or step
        steps = [await self._custom_kinds.completed(step) for step in steps]
        if claim.inherit or any(step.changes_hands() for step in steps):
            for step in steps:
                if not (step.live is None and self._is_in_new_namespace(step.key, steps)):
                    await self._try(step, claim, self._writer.preview)
        for step in steps:
            if step.key not in only_check:
                live[step.key] = await self._carry_out(step, claim)

    def _plan(self, key: Key, desired: Object, live: Object | None, claim: Claim) -> Step | None:
        settled = self._settled.get(key)
        if live and settled and settled == _seen(desired, live, claim):
            return None
        refused = self._refused.get(key)
        if refused and refused[0] == _attempt(desired, live, claim):
            raise refused[1].with_traceback(None)
        was_ours = bool(live and settled and settled.uid == uid(live) and not ownership.is_child(live))
        step = plan(desired, live, claim, autoscaled=bool(self._autoscalers.keys(key)), was_ours=was_ours)
        if step is None:
            assert live is not None
            self._settled[key] = _seen(desired, live, claim)
            if settled is None:
                self._record(Change(key, Action.UNCHANGED))
        elif settled and settled.wanted == _version(desired, claim) and key not in self._replacing:
            return replace(step, drift=True)
        return step

    def _is_in_new_namespace(self, key: Key, steps: list[Step]) -> bool:
        return key.namespace in self._new_namespaces or (
            steps[0].live is None and steps[0].key == NAMESPACE.key("", key.namespace)
        )

    async def _carry_out(self, step: Step, claim: Claim) -> Object:
        key = step.key
        namespace = self._cache.get(NAMESPACE.key("", key.namespace))
        if namespace and is_terminating(namespace):
            raise Waiting("NamespaceTerminating", f"the namespace {key.namespace} is being deleted")
        if step.drift:
            rivals = ownership.rivals(step.live, step.manager) if step.live else []
            self._backoff.admit_repair(key, rivals[-1].get("manager") if rivals else None, time.monotonic())
        if claim.recreate and step.live and not is_current(step.body, step.live) and not step.adopted:
            await self._check_replacement(step, step.live)
            return await self._replace(step, claim)
        obj = await self._try(step, claim, self._writer.apply)
        if obj is None:
            return await self._replace(step, claim)
        self._settled[key] = _seen(step.body, obj, claim)
        self._refused.pop(key, None)
        replaced = self._replacing.pop(key, None)
        before = step.live or replaced
        if before is None and key.group_kind == NAMESPACE:
            self._new_namespaces.add(key.name)
        elif before and key.group_kind == CRD:
            self._schema_is_new_until = time.monotonic() + _NEW_SCHEMA_SECONDS
            await crds.until_withdrawn(self._writer, before, obj)
        action = (
            Action.CREATED if before is None else Action.UNCHANGED if before == obj else Action.CONFIGURED
        )
        self._record(
            Change(key, action, before, obj, drift=step.drift, adopted=step.adopted, replaced=bool(replaced))
        )
        if has_unwanted_fields(step, obj, claim):  # the cache has this version, so no watch event will follow
            self._settled[key] = self._settled[key]._replace(version="")
            raise ApiError(409, f"{key} was edited meanwhile")
        return obj

    async def _try(
        self, step: Step, claim: Claim, write: Callable[[Step], Awaitable[Object]]
    ) -> Object | None:
        """The written object, or None if the change is immutable and the object may be replaced."""
        try:
            return await write(await kept_values.put_right(self._writer, step))
        except ApiError as error:
            if is_stale(error):
                raise
            if any(cause.get("reason") == "NamespaceTerminating" for cause in error.causes):
                raise Waiting("NamespaceTerminating", str(error)) from error
            failure = Failure.of(error)
            if step.live and refusals.is_immutable(error):
                if claim.replace:
                    await self._check_replacement(step, step.live)
                    return None
                advice = f'to delete and recreate it, annotate its spec with {well_known.REPLACE}: "true"'
                failure = Failure("Immutable", f"{error}; {advice}", Retry.NEVER)
            elif step.live and (cleared := await self._clear_way(step, error)):
                return await write(await kept_values.put_right(self._writer, cleared))
            elif failure.retry is Retry.NEVER and "." in step.key.group and step.key.group_kind not in KINDS:
                # A custom kind's CRD may change, and make it valid as it is.
                failure.retry = Retry.SOON if time.monotonic() < self._schema_is_new_until else Retry.LATER
            if failure.retry is Retry.NEVER:
                self._refused[step.key] = (_attempt(step.body, step.live, claim), failure)
            raise failure from error

    async def _clear_way(self, step: Step, refusal: ApiError) -> Step | None:
        """The step with fields moved so that it gets through, as a dry run confirms. None if none does."""
        if refusal.code == 422:
            remedy = refusals.with_way_cleared
        elif refusal.code == 500 and "." in step.key.group:
            remedy = refusals.with_entries_migrated
        else:
            return None
        live = await self._writer.fetch(step.key, api_version=step.body["apiVersion"])
        if not (live and step.live and uid(live) == uid(step.live)):
            raise ApiError(409, f"{step.key} was deleted meanwhile")
        if cleared := remedy(step, live, refusal):
            try:
                await self._writer.preview(cleared)
            except ApiError as error:
                if error.retryable or is_stale(error):
                    raise
                return None
        return cleared

    async def _check_replacement(self, step: Step, live: Object) -> None:
        await self._writer.preview_replacement(step)
        if objection := await self._objection_to_deleting(live):
            raise Failure(
                "Immutable", f"{step.key} changes an immutable field, and is not replaced: {objection}"
            )

    async def _replace(self, step: Step, claim: Claim) -> Object:
        assert step.live is not None
        await self._writer.delete(step.live)
        self._replacing[step.key] = step.live
        if self._cache.get(step.key):
            raise Waiting("Terminating", f"{step.key} is being replaced")
        body = step.as_new or step.body
        if self._autoscalers.keys(step.key) and "replicas" in step.live.get("spec", ()):
            body = {**body, "spec": {**body["spec"], "replicas": step.live["spec"]["replicas"]}}
        return await self._carry_out(Step(step.key, body, step.manager, None, secrets=step.secrets), claim)


def _version(desired: Object, claim: Claim) -> object:
    return applied_digest(desired), app_of(desired), claim.ignore


def _seen(desired: Object, live: Object, claim: Claim) -> _Seen:
    return _Seen(_version(desired, claim), uid(live), resource_version(live))


def _attempt(desired: Object, live: Object | None, claim: Claim) -> object:
    """The inputs of a write. One that was refused as invalid is not sent again until they change."""
    meta = live["metadata"] if live else {}
    return (
        applied_digest(desired),
        meta.get("uid"),
        meta.get("generation", meta.get("resourceVersion")),
        claim,
    )
