"""A sync's AppStatuses: kept in memory as they should be, and written where the cluster differs."""

import logging
from collections.abc import Mapping

import msgspec

from gitops_ctl.api.app_status import KIND, AppRecord, read_record, record_key
from gitops_ctl.apply import ownership
from gitops_ctl.apply.writer import Writer
from gitops_ctl.kube.client import APPLY
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import labels, uid
from gitops_ctl.model.order import Stage
from gitops_ctl.runtime.workers import Task, Workers
from gitops_ctl.sync.records.parts import Part

log = logging.getLogger(__name__)

_RECORD = "record"
_RETRY_SECONDS = 5
_TRIES_IN_ONE_PASS = 3


class RecordStore:
    """A record that cannot be written is logged, and is no failure of the commit."""

    def __init__(self, writer: Writer, workers: Workers, sync: str) -> None:
        self._writer = writer
        self._workers = workers
        self._sync = sync
        self._records: dict[Part, AppRecord] = {}
        self._parts: dict[Key, Part] = {}
        self._failures: dict[Key, int] = {}
        workers.register(_RECORD, self._reconcile)
        writer.cache.subscribe(self._notice)

    @property
    def records(self) -> Mapping[Part, AppRecord]:
        return self._records

    def recall(self) -> None:
        """Takes up what the last run left. Call once, with the cache filled."""
        for key, obj in self._writer.cache.of(KIND.group_kind).items():
            if labels(obj).get(well_known.STATUS_OF) == self._sync:
                record = read_record(obj)
                part = self._parts[key] = Part(record.app, key.namespace)
                self._records[part] = record

    def put(self, part: Part, record: AppRecord | None) -> None:
        if record == self._records.get(part):
            return
        key = record_key(self._sync, *part)
        self._parts[key] = part
        if record is None:
            del self._records[part]
        else:
            self._records[part] = record
        self._workers.queue.add(Task(_RECORD, key), Stage.REPORT)

    def _notice(self, key: Key, old: Object | None, new: Object | None) -> None:
        if new is None and key in self._parts:
            self._workers.wake(Task(_RECORD, key), Stage.REPORT)

    async def _reconcile(self, key: Key) -> None:
        if key not in self._parts:
            return
        record = self._records.get(self._parts[key])
        try:
            await (self._delete(key) if record is None else self._write(key, record))
        except ApiError as error:
            self._try_again(key, error)
            return
        self._failures.pop(key, None)
        if self._parts[key] not in self._records and record is None:
            del self._parts[key]

    async def _write(self, key: Key, record: AppRecord) -> None:
        status, cache = msgspec.to_builtins(record), self._writer.cache
        if status != (cache.get(key) or {}).get("status"):
            metadata = {"name": key.name, "labels": {well_known.STATUS_OF: self._sync}}
            body = {"apiVersion": KIND.api_version, "kind": KIND.kind, "metadata": metadata, "status": status}
            params = {"fieldManager": ownership.CHILDREN, "force": "true"}
            client = self._writer.client
            cache.learn(
                key, await client.request("PATCH", _path(key), body, params=params, content_type=APPLY)
            )

    async def _delete(self, key: Key) -> None:
        if live := self._writer.cache.get(key):
            await self._writer.client.request("DELETE", _path(key))
            self._writer.cache.forget(key, uid(live))

    def _try_again(self, key: Key, error: ApiError) -> None:
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        is_namespace_gone = error.code == 404 or any(
            cause.get("reason") == "NamespaceTerminating" for cause in error.causes
        )
        if not is_namespace_gone and failures == (_TRIES_IN_ONE_PASS if error.retryable else 1):
            log.warning("cannot write %s, so `history` and a team's `status` are behind: %s", key, error)
        if self._workers.forever:
            self._workers.queue.add_later(
                Task(_RECORD, key), Stage.REPORT, min(_RETRY_SECONDS * failures, 60)
            )
        elif error.retryable and failures < _TRIES_IN_ONE_PASS:
            self._workers.queue.add_later(Task(_RECORD, key), Stage.REPORT, 0.1)


def _path(key: Key) -> str:
    return f"/apis/{KIND.api_version}/namespaces/{key.namespace}/{KIND.plural}/{key.name}"
