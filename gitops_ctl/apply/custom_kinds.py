"""Completing the write of a custom resource with what its CRD says."""

import asyncio
import time
from collections import defaultdict
from dataclasses import replace

import msgspec

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.api.known_kinds import BUILT_IN
from gitops_ctl.apply.health import condition, promised_by
from gitops_ctl.apply.placeholders import without_nulls
from gitops_ctl.apply.plan import Step
from gitops_ctl.apply.writer import Writer
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import CRD
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.nested import dig

_FRESH_SECONDS = 1  # the CRDs that others install are not watched


class CustomKinds:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._fetched: dict[Key, tuple[Object | None, float]] = {}  # with the time
        self._locks: dict[Key, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def completed(self, step: Step) -> Step:
        """The step without the nulls that the server refuses, and marked with what its health waits for.

        The mark lets `status` judge the object with a team member's rights, which do not cover CRDs.
        """
        kind = step.key.group_kind
        if kind in KINDS:
            return step
        if b":null" in msgspec.json.encode(step.as_new or step.body):
            schema = dig(await self._version(step), "schema", "openAPIV3Schema")
            step = replace(
                step, body=without_nulls(step.body, schema), as_new=without_nulls(step.as_new, schema)
            )
        if kind in BUILT_IN or condition(step.live or {}, "Ready"):
            return step
        if awaited := promised_by(await self._version(step)):
            mark = {well_known.AWAITS: awaited}
            as_new = step.as_new and well_known.annotated(step.as_new, mark)
            return replace(step, body=well_known.annotated(step.body, mark), as_new=as_new)
        return step

    async def _version(self, step: Step) -> Object:
        """The step's version in its kind's CRD. Empty if it has no CRD, or we may not read it."""
        api_version = step.body["apiVersion"]
        resource = self._writer.served(step.key.group_kind, api_version)
        if resource is None or "." not in step.key.group:
            return {}
        key = CRD.key("", f"{resource.plural}.{step.key.group}")
        versions = dig(self._writer.cache.get(key) or await self._fetch(key), "spec", "versions") or ()
        return next((each for each in versions if each["name"] == api_version.partition("/")[2]), {})

    async def _fetch(self, key: Key) -> Object | None:
        async with self._locks[key]:
            if key not in self._fetched or time.monotonic() - self._fetched[key][1] > _FRESH_SECONDS:
                try:
                    crd = await self._writer.fetch(key)
                except ApiError as error:
                    if error.code != 403:
                        raise
                    crd = None
                self._fetched[key] = crd, time.monotonic()
            return self._fetched[key][0]
