"""Giving a chart's documents the random values that the cluster already has.

One Secret for each release holds them, and is written before any object that uses them. So a crash between
two objects, or a Secret that is deleted by hand, never leads to two different passwords.
"""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from gitops_ctl.apply.writer import Writer
from gitops_ctl.load.snapshot import Document
from gitops_ctl.load.sources.probe import decoded
from gitops_ctl.load.sources.values import with_value
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.model.nested import dig
from gitops_ctl.runtime.errors import Failure, Retry
from gitops_ctl.sync.random_values.fields import encoded, random_fields
from gitops_ctl.sync.random_values.kept_values import Kept, Refused, decide


class _Release(NamedTuple):
    members: list[Document]
    filled: dict[Key, Document]
    kept: dict[str, Kept]


class RandomValues:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._documents: Mapping[Key, Document] = {}
        self._members: dict[Key, list[Document]] = {}
        self._releases: dict[Key, _Release] = {}
        self._locks: dict[Key, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def filled(self, document: Document, documents: Mapping[Key, Document]) -> Document:
        """The document with no placeholder left. `documents` are all that are enforced. Only reads."""
        if (store := document.random_values_in) is None:
            return document
        if documents is not self._documents:
            self._documents, self._members = documents, defaultdict(list)
            for each in documents.values():
                if each.random_values_in:
                    self._members[each.random_values_in].append(each)
        members = self._members[store]
        async with self._locks[store]:
            last = self._releases.get(store)
            if last is None or last.members != members:
                stored = last.kept if last else _stored(await self._fetch(store))
                last = self._releases[store] = await self._decide(store, members, stored, documents)
        return last.filled[document.key]

    async def _fetch(self, key: Key) -> Object | None:
        return await self._writer.fetch(key) if self._writer.discovery.find(key.group_kind) else None

    async def _decide(
        self, store: Key, members: list[Document], stored: dict[str, Kept], documents: Mapping[Key, Document]
    ) -> _Release:
        fields = [field for each in members for field in random_fields(each.key, each.body, each.fresh or {})]
        unknown = {field.key for field in fields if field.name not in stored}
        bodies, live = (
            {each.key: each.body for each in members},
            {key: await self._fetch(key) for key in unknown},
        )
        try:
            values, kept = decide(fields, bodies, stored, live, datetime.now(UTC))
        except Refused as refusal:
            raise Failure("RandomValue", str(refusal), Retry.LATER) from None
        # An object that is absent may only be invalid for now, or come back with a revert.
        present = {str(key) for key in documents if key.namespace in ("", store.namespace) or key in unknown}
        kept = {name: each for name, each in stored.items() if name.partition(" ")[0] not in present} | kept

        for field in fields:
            bodies[field.key] = with_value(bodies[field.key], field.path, values[field.name])
        if store in bodies:
            text = msgspec.json.encode(kept, order="sorted").decode()
            bodies[store] = {**bodies[store], "data": {"values": encoded(text)}}
        secrets = tuple(value for each in kept.values() for value in (each.holes or {}).values() if value)
        filled = {
            each.key: replace(
                each,
                body=bodies[each.key],
                secrets=(*each.secrets, *secrets),
                # For SOPS this stands in for the body's digest, so it must follow the random values too.
                ciphertext=each.ciphertext
                and digest(
                    [each.ciphertext, [kept[one.name].holes for one in fields if one.key == each.key]]
                ),
            )
            for each in members
        }
        return _Release(members, filled, kept)


def _stored(secret: Object | None) -> dict[str, Kept]:
    """If the Secret is missing or damaged, the values are taken from the live objects."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(decoded(dig(secret, "data", "values") or "") or "", type=dict[str, Kept])
    return {}
