"""A writer that writes nothing: the server dry-runs each apply, and the cache goes on as if it were real."""

import re
import uuid
from dataclasses import replace
from typing import cast

import jsonpatch
import msgspec

from gitops_ctl.apply import ownership
from gitops_ctl.apply.json_patch import Operation
from gitops_ctl.apply.plan import Step
from gitops_ctl.apply.writer import Writer
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.discovery import Discovery, Resource
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.builtin import CRD, NAMESPACE
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import finalizers, uid, with_metadata


class DryRunWriter(Writer):
    def __init__(
        self, client: Client, discovery: Discovery, cache: Cache, our_finalizers: frozenset[str]
    ) -> None:
        super().__init__(client, discovery, cache)
        self.unchecked: set[Key] = set()  # not dry-run, because they need something that is new
        self._our_finalizers = our_finalizers
        self._assumed: dict[Key, Object | None] = {}
        self._created: set[Key] = set()
        self._handed_over: set[Key] = set()
        self._redefined: dict[GroupKind, Object] = {}  # kinds whose CRD this run changes, with its new spec

    async def fetch(
        self, key: Key, *, metadata_only: bool = False, api_version: str | None = None
    ) -> Object | None:
        if key in self._assumed or self.discovery.find(key.group_kind) is None:
            return self._assumed.get(key)
        api_version = api_version if self.discovery.find(key.group_kind, api_version) else None
        return await super().fetch(key, metadata_only=metadata_only, api_version=api_version)

    async def fetch_all(self, kind: GroupKind, namespace: str = "", *, whole: bool = False) -> list[Object]:
        real = {Key.of(obj): obj for obj in await super().fetch_all(kind, namespace, whole=whole)}
        assumed = {
            key: obj
            for key, obj in self._assumed.items()
            if key.group_kind == kind and namespace in ("", key.namespace)
        }
        return [obj for obj in (real | assumed).values() if obj]

    def served(self, kind: GroupKind, api_version: str) -> Resource | None:
        spec = self._redefined.get(kind)
        if spec is None:
            return super().served(kind, api_version)
        versions = [f"{kind.group}/{each['name']}" for each in spec["versions"] if each.get("served")]
        resource = Resource(kind, api_version, spec["names"]["plural"], spec["scope"] == "Namespaced")
        return resource if api_version in versions else None

    async def apply(self, step: Step) -> Object:
        obj = await self.preview(step)
        if step.live is None:
            self._created.add(step.key)
        if step.key.group_kind == CRD:
            self._redefined[GroupKind.defined_by(step.body)] = step.body["spec"]
        self._assume(step.key, obj)
        return obj

    async def preview(self, step: Step) -> Object:
        if step.live and step.key in self._handed_over and step.managed_fields is None:
            step = replace(step, managed_fields=ownership.entries(step.live))
        exists_only_here = self._assumed.get(step.key, True) is None or step.key in self._created
        if (
            not exists_only_here
            and NAMESPACE.key("", step.key.namespace) not in self._created
            and self.discovery.find(step.key.group_kind, step.body["apiVersion"])
        ):
            try:
                return await super().preview(step)
            except ApiError as error:
                if error.code == 409 or not self.may_be_accepted_in_a_real_sync(step.key, error.verbatim):
                    raise
        self.unchecked.add(step.key)
        new = {"uid": str(uuid.uuid4()), "resourceVersion": "1", "generation": 1}
        metadata = step.live["metadata"] if step.live else new
        entry = {"manager": step.manager, "operation": "Apply", "fieldsV1": {}}
        return {**step.body, "metadata": {**metadata, **step.body["metadata"], "managedFields": [entry]}}

    def may_be_accepted_in_a_real_sync(self, key: Key, refusal: str) -> bool:
        """Whether the refusal may be due to a CRD change or a new object that only this dry run has made."""
        words = set(re.split(r"[\s\"/]", refusal)) if re.search("not found|was found", refusal) else ()
        return key.group_kind in self._redefined or any(
            new.name in words and new.kind.lower() in refusal.lower() and new.namespace in ("", key.namespace)
            for new in self._created
        )

    async def patch(
        self, live: Object, operations: list[Operation], *, subresource: str = "", manager: str = ""
    ) -> Object:
        key = Key.of(live)
        # Unlike jsonpatch's own copy, this one keeps apart the equal parts that the cache shares.
        obj, changes = msgspec.to_builtins([live, [each for each in operations if each["op"] != "test"]])
        obj = jsonpatch.apply_patch(obj, changes, in_place=True)
        if ownership.entries(obj) != ownership.entries(live):
            self._handed_over.add(key)
        self._assume(key, obj)
        return cast(Object, obj)

    def has_happened(self, outcome: object) -> bool:
        return True

    async def patch_status(self, live: Object, operations: list[Operation]) -> None:
        """A plan shows no status."""

    async def create_status_holder(self, body: Object) -> Object:
        return with_metadata(body, generation=1)

    async def delete(self, live: Object) -> None:
        ours = [name for name in finalizers(live) if name in self._our_finalizers]
        terminating = with_metadata(live, deletionTimestamp="1970-01-01T00:00:00Z", finalizers=ours)
        self._assume(Key.of(live), terminating if ours else None)

    async def remove_finalizer(self, live: Object, name: str) -> None:
        await super().remove_finalizer(live, name)
        key = Key.of(live)
        if self.cache.get(key) is None and (was := self._assumed.get(key)) and uid(was) == uid(live):
            self._assumed[key] = None

    def _assume(self, key: Key, obj: Object | None) -> None:
        self._assumed[key] = obj
        self.cache.assume(key, obj)
