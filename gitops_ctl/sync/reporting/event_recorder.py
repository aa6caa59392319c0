"""Kubernetes Events for changes and failures, rationed so that a large commit floods nothing."""

import asyncio
import logging
import time
from contextlib import suppress

from gitops_ctl.apply.health import condition
from gitops_ctl.controllers.owners import parents
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.timestamps import timestamp
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.status.reasons import Reason
from gitops_ctl.sync.reporting.status import SyncStatus

log = logging.getLogger(__name__)

_REPEAT_SECONDS = 600
_LONGEST_MESSAGE = 1000


class TokenBucket:
    def __init__(self, burst: int, per_minute: float) -> None:
        self._burst = burst
        self._per_second = per_minute / 60
        self._left = float(burst)
        self._at = time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._left = min(self._burst, self._left + (now - self._at) * self._per_second)
        self._at = now
        if self._left < 1:
            return False
        self._left -= 1
        return True


class EventRecorder:
    def __init__(self, client: Client, cache: Cache, events: EventStream, sync: Key) -> None:
        self._client = client
        self._cache = cache
        self._sync = sync
        # One bucket for each reason, so that routine changes never crowd out a failure.
        self._buckets: dict[str, TokenBucket] = {}
        self._sent: dict[tuple[Key, str, str], float] = {}
        self._sending: set[asyncio.Task[None]] = set()
        self._has_new_message = False
        events.subscribe(Change, self._note_change)
        events.subscribe(SyncStatus, self._note_status)
        cache.subscribe(self._notice_message)

    def _note_change(self, change: Change) -> None:
        if change.action is Action.UNCHANGED or self._is_on_record(change):
            return
        cache = self._cache
        # An object that could not be created cannot carry an Event, so the GitSync does.
        obj = change.after or change.before or cache.get(self._sync)
        if obj is None:
            return
        if change.action is not Action.FAILED:  # people describe the spec that they wrote, not its children
            obj = next(filter(None, map(cache.get, parents(obj))), obj)
        reason = "DriftRepaired" if change.drift else change.action.capitalize()
        message = f"{change.key} {change.action}" + (f": {change.detail}" if change.detail else "")
        self._tell(
            obj, reason, message, is_warning=bool(change.detail) and change.action is not Action.PRUNED
        )

    async def flush(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*self._sending), 2)

    def _notice_message(self, key: Key, old: Object | None, new: Object | None) -> None:
        if key == self._sync and old and new:
            before, now = (condition(each, "Ready").get("message") for each in (old, new))
            self._has_new_message |= before != now

    def _note_status(self, status: SyncStatus) -> None:
        """Git's failures and a commit's errors concern no one object, so their Events go on the GitSync."""
        is_news, self._has_new_message = self._has_new_message, False
        if is_news and (git_sync := self._cache.get(self._sync)):
            state, message = status.verdict
            if state is Reason.SOURCE_UNAVAILABLE:
                self._tell(git_sync, state.value, message, is_warning=True)
            elif state is Reason.FAILED and status.diagnostics:
                self._tell(git_sync, "InvalidCommit", message, is_warning=True)

    def _tell(self, obj: Object, reason: str, message: str, *, is_warning: bool) -> None:
        now, event = time.monotonic(), (Key.of(obj), reason, message)
        if event in self._sent and now - self._sent[event] < _REPEAT_SECONDS:
            return
        if not self._buckets.setdefault(reason, TokenBucket(100 if is_warning else 15, 15)).take():
            return
        self._sent = {sent: at for sent, at in self._sent.items() if now - at < _REPEAT_SECONDS}
        self._sent[event] = now
        task = asyncio.create_task(self._send(obj, reason, message, is_warning))
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)

    def _is_on_record(self, change: Change) -> bool:
        """Whether the GitSync lists the hold or failure already, so that an earlier run sent its Event."""
        status = (self._cache.get(self._sync) or {}).get("status", {})
        if change.action is Action.HELD:
            return any(each.get("object") == str(change.key) for each in status.get("held", ()))
        return change.action is Action.FAILED and f"{change.key}: {change.detail}" in status.get("errors", ())

    async def _send(self, obj: Object, reason: str, message: str, is_warning: bool) -> None:
        meta = obj["metadata"]
        now = timestamp()
        event = {
            "metadata": {"generateName": "gitops-ctl-"},
            "involvedObject": {
                **{name: obj[name] for name in ("apiVersion", "kind")},
                **{name: meta[name] for name in ("namespace", "name", "uid") if name in meta},
            },
            "type": "Warning" if is_warning else "Normal",
            "reason": reason,
            "message": message[:_LONGEST_MESSAGE],
            "source": {"component": "gitops-ctl"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await self._client.request(
                "POST", f"/api/v1/namespaces/{meta.get('namespace', 'default')}/events", event
            )
        except ApiError as error:
            is_denied = error.code == 403 and not error.causes
            log.log(logging.WARNING if is_denied else logging.DEBUG, "cannot write an Event: %s", error)
