"""Every request about an object. Each write is tied to a UID, and each answer goes into the cache."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gitops_ctl.apply import ownership
from gitops_ctl.apply.json_patch import Operation, expecting, removing_digest, setting, turning
from gitops_ctl.apply.plan import Step
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.client import APPLY, JSON, JSON_PATCH, METADATA, METADATA_LIST, Client, Subject
from gitops_ctl.kube.discovery import Discovery, Resource
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import (
    finalizers,
    is_terminating,
    owner_references,
    resource_version,
    uid,
    with_metadata,
)
from gitops_ctl.runtime.errors import Failure, Retry, misfits_schema

_DRY_RUN = {"dryRun": "All"}
# kube-apiserver ignores a resourceVersion when an apply creates, and no object has this one. So an apply with
# it creates or answers 409, and never takes an object that the cache did not know. Aggregated API servers,
# such as Calico's, may refuse it. Their objects are created by POST, which takes two more requests.
_CREATE_ONLY = {"resourceVersion": "1"}
_TRIES = 5


def is_stale(error: ApiError) -> bool:
    """Whether the object is not as we last saw it. A failed JSON Patch `test` is a 422 with no cause."""
    fields_at_fault = {cause.get("field") for cause in error.causes}
    return not error.verbatim.startswith("admission webhook") and (
        error.code == 409 or (error.code == 422 and (not error.causes or "metadata.uid" in fields_at_fault))
    )


class Writer:
    def __init__(self, client: Client, discovery: Discovery, cache: Cache) -> None:
        self.client = client
        self.discovery = discovery
        self.cache = cache
        self._created_by_post: set[str] = set()  # API groups

    def resource(self, kind: GroupKind, api_version: str | None = None) -> Resource:
        resource = self.discovery.find(kind, api_version)
        if resource is None:
            raise Failure("UnknownKind", f"the cluster does not serve {kind}", Retry.SOON)
        return resource

    def served(self, kind: GroupKind, api_version: str) -> Resource | None:
        """The resource, if the server has it in this version. A dry run counts the CRDs it applied."""
        return self.discovery.find(kind, api_version)

    def has_happened(self, outcome: object) -> bool:
        """Whether something that the cluster does in its own time is done. A dry run assumes that it is."""
        return bool(outcome)

    async def fetch(
        self, key: Key, *, metadata_only: bool = False, api_version: str | None = None
    ) -> Object | None:
        """Reads the object from the server, not from the cache."""
        resource = self.resource(key.group_kind, api_version)
        cached = self.cache.get(key)
        obj = await self.client.get(
            resource.path(key.namespace, key.name), accept=METADATA if metadata_only else JSON
        )
        if obj is None and cached:
            self.cache.forget(key, uid(cached))
        if obj is not None and not metadata_only:
            self.cache.learn(key, obj)
        return obj and resource.typed(obj)

    async def fetch_all(self, kind: GroupKind, namespace: str = "", *, whole: bool = False) -> list[Object]:
        """Lists the objects from the server, not from the cache. Gives only metadata, unless `whole`."""
        resource = self.discovery.find(kind)
        if resource is None:
            return []
        try:
            items, _ = await self.client.list_all(
                resource.path(namespace), {}, accept=JSON if whole else METADATA_LIST
            )
        except ApiError as error:
            if error.code == 404:  # its CRD has gone
                return []
            raise
        return [resource.typed(item) for item in items]

    async def apply(self, step: Step) -> Object:
        if step.needs_rewrite():
            step = await self._rewrite(step)
        if step.live and step.managed_fields:
            move = [expecting(step.live, "resourceVersion"), setting("managedFields", step.managed_fields)]
            await self.patch(step.live, [*move, *removing_digest(step.live)])
        obj = await self._apply(step, {})
        self.cache.learn(step.key, obj)
        return obj

    async def _rewrite(self, step: Step) -> Step:
        """Writes the step's outcome with one patch. The apply that follows only takes over its fields."""
        assert step.live is not None
        await self.preview(step)
        rewrite = [expecting(step.live, "resourceVersion"), *turning(step.live, step.outcome())]
        live = await self.patch(step.live, [*rewrite, *removing_digest(step.body)], manager=ownership.REWRITE)
        moved = ownership.reassigned(live, step.manager, ownership.is_rewrite)
        return replace(step, live=live, managed_fields=moved, corrections=())

    async def preview(self, step: Step) -> Object:
        """What `apply` would leave, checked by the server and not stored."""
        if step.live is None or not (step.managed_fields or step.needs_rewrite()):
            return await self._apply(step, _DRY_RUN)
        try:
            await self._apply(step, _DRY_RUN)
        except ApiError as error:
            if misfits_schema(error):  # the patch below would drop an unknown field in silence
                raise
        # A dry run cannot move fields first, so we work out the result for the server to default and check.
        result = step.outcome()
        operations = [expecting(step.live, "uid"), *turning(step.live, result)]
        obj = await self.client.request(
            "PATCH",
            self._path(step.body),
            operations,
            params=_DRY_RUN,
            content_type=JSON_PATCH,
            about=_subject(step),
        )
        return with_metadata(obj, managedFields=ownership.entries(result))

    async def preview_replacement(self, step: Step) -> None:
        """Raises unless the object would be accepted as a new one."""
        try:
            await self._post(step, step.as_new or step.body, _DRY_RUN)
        except ApiError as error:
            if error.reason != "AlreadyExists":  # the server checks the name last
                raise

    async def preview_as_new(self, step: Step) -> Object | None:
        """What the server would make of the body under another name. None if it refuses that."""
        try:
            return await self._post(step, with_metadata(step.body, name="", generateName="new-"), _DRY_RUN)
        except ApiError as error:
            if error.retryable:
                raise
            return None

    async def _post(self, step: Step, body: Object, params: dict[str, str]) -> Object:
        path = self.resource(step.key.group_kind, body["apiVersion"]).path(step.key.namespace)
        params = {
            "fieldManager": ownership.creating_manager(step.manager),
            "fieldValidation": "Strict",
            **params,
        }
        return await self.client.request("POST", path, body, params=params, about=_subject(step))

    async def _apply(self, step: Step, params: dict[str, str]) -> Object:
        if step.live is None and step.key.group in self._created_by_post:
            created = await self._post(step, step.body, params)
            moved = ownership.reassigned(created, step.manager, ownership.is_predecessor)
            return created if params else await self.apply(replace(step, live=created, managed_fields=moved))
        condition = {"uid": uid(step.live)} if step.live else _CREATE_ONLY
        try:
            return await self.client.request(
                "PATCH",
                self._path(step.body),
                with_metadata(step.body, **condition),
                params={"fieldManager": step.manager, "force": "true", **params},
                content_type=APPLY,
                about=_subject(step),
            )
        except ApiError as error:
            if step.live or error.code == 409 or "resourceversion" not in error.verbatim.lower():
                raise
        self._created_by_post.add(step.key.group)
        return await self._apply(step, params)

    async def patch(
        self, live: Object, operations: list[Operation], *, subresource: str = "", manager: str = ""
    ) -> Object:
        key, live_uid = Key.of(live), uid(live)
        try:
            obj = await self.client.request(
                "PATCH",
                self._live_path(live) + subresource,
                [expecting(live, "uid"), *operations],
                params={"fieldManager": manager or ownership.CHILDREN},
                content_type=JSON_PATCH,
                about=Subject(str(key), [live]),
            )
        except ApiError as error:
            if error.code == 404:
                self.cache.forget(key, live_uid)
                raise ApiError(409, f"{key} was deleted meanwhile") from error
            raise
        if live["metadata"].get("managedFields") and not obj["metadata"].get("managedFields"):
            obj = await self._restore_managed_fields(obj, live, operations)
        self.cache.learn(key, obj)
        return obj

    async def _restore_managed_fields(self, obj: Object, before: Object, patch: list[Operation]) -> Object:
        """The server drops all of them in an update if it cannot convert to one entry's API version."""
        written = (each["value"] for each in patch if each == setting("managedFields", each.get("value")))
        entries = ownership.in_version(next(written, ownership.entries(before)), obj["apiVersion"])
        operations = [
            expecting(obj, "uid"),
            expecting(obj, "managedFields"),
            setting("managedFields", entries),
        ]
        return await self.client.request(
            "PATCH", self._path(obj), operations, content_type=JSON_PATCH, about=Subject("", [obj])
        )

    async def patch_status(self, live: Object, operations: list[Operation]) -> None:
        await self.patch(live, operations, subresource="/status")

    async def create_status_holder(self, body: Object) -> Object:
        """Creates an object that exists only to carry a status, unless it is there already."""
        key = Key.of(body)
        try:
            return await self.apply(Step(key, body, ownership.CHILDREN, None))
        except ApiError as error:
            if is_stale(error) and (obj := await self.fetch(key)):
                return obj
            raise

    async def delete(self, live: Object) -> None:
        """Raises 409 if the object's protection, suspension or owner has changed since it was read."""
        key, live_uid = Key.of(live), uid(live)
        answer: Object | None = None
        about = Subject(str(key), [live, self.cache.get(key)])
        for tries_left in reversed(range(_TRIES)):
            preconditions = {"uid": live_uid, "resourceVersion": resource_version(live)}
            options = {"preconditions": preconditions, "propagationPolicy": "Background"}
            try:
                answer = await self.client.request("DELETE", self._live_path(live), options, about=about)
            except ApiError as error:
                if error.code not in (404, 409):
                    raise
                now = await self.fetch(key) if error.code == 409 else None
                if now and uid(now) == live_uid:
                    if is_terminating(now):
                        return
                    if not tries_left or _grounds_for_deleting(now) != _grounds_for_deleting(live):
                        raise
                    live = now
                    continue
            break
        if (
            answer
            and is_terminating(answer)
            and finalizers(answer) + answer.get("spec", {}).get("finalizers", [])
        ):
            self.cache.learn(key, answer)
        else:
            self.cache.forget(key, live_uid)

    async def edit(
        self, live: Object, field: str, change: Callable[[Object], Any], *, manager: str = ""
    ) -> Object | None:
        """Sets a metadata field to `change(object)`, retrying after a concurrent edit. None if it is gone."""
        key, live_uid = Key.of(live), uid(live)
        for tries_left in reversed(range(_TRIES)):
            old, new = live["metadata"].get(field), change(live)
            if (old or None) == (new or None):
                break
            try:
                live = await self.patch(live, [expecting(live, field), setting(field, new)], manager=manager)
            except ApiError as error:
                if not is_stale(error) or not tries_left:
                    raise
                now = await self.fetch(key)
                if now is None or uid(now) != live_uid:
                    return None
                live = now
                continue
            if field == "finalizers" and not new and is_terminating(live):
                self.cache.forget(key, live_uid)
                return None
            break
        return live

    async def add_finalizer(self, live: Object, name: str) -> Object | None:
        def added(obj: Object) -> list[str]:
            present = finalizers(obj)
            return present if name in present or is_terminating(obj) else [*present, name]

        return await self.edit(live, "finalizers", added)

    async def remove_finalizer(self, live: Object, name: str) -> None:
        await self.edit(live, "finalizers", lambda obj: [each for each in finalizers(obj) if each != name])

    async def annotate(self, live: Object, name: str, value: str | None, *, manager: str = "") -> None:
        def changed(obj: Object) -> dict[str, str]:
            annotations = {**(obj["metadata"].get("annotations") or {}), name: value}
            return {each: text for each, text in annotations.items() if text is not None}

        await self.edit(live, "annotations", changed, manager=manager)

    async def disown(self, child: Object, owner: Object) -> None:
        """Drops the owner reference, so that the garbage collector leaves the child alone."""

        def others(obj: Object) -> list[Object]:
            return [each for each in owner_references(obj) if each["uid"] != uid(owner)]

        await self.edit(child, "ownerReferences", others)

    async def hand_over(self, live: Object, old: str, new: str) -> Object | None:
        return await self.edit(live, "managedFields", lambda obj: ownership.renamed(obj, old, new))

    def _live_path(self, live: Object) -> str:
        """In the preferred version, if the CRD has stopped serving the one that the object was read in."""
        key = Key.of(live)
        resource = self.discovery.find(key.group_kind, live["apiVersion"]) or self.resource(key.group_kind)
        return resource.path(key.namespace, key.name)

    def _path(self, obj: Object) -> str:
        key = Key.of(obj)
        return self.resource(key.group_kind, obj["apiVersion"]).path(key.namespace, key.name)


def _subject(step: Step) -> Subject:
    return Subject(str(step.key), [step.live, step.body], step.secrets)


def _grounds_for_deleting(obj: Object) -> object:
    """The parts of the object on which a decision to delete it depends."""
    annotations = [
        well_known.annotation(obj, name)
        for name in (well_known.PRUNE, well_known.SUSPENDED, well_known.BINDINGS)
    ]
    return annotations, owner_references(obj), ownership.sync_of(obj), ownership.is_child(obj)
