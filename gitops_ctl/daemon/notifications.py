"""Telling channels when an app fails, stalls, is held or recovers, and when drift is repaired."""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping

from gitops_ctl.api.app_status import Outcome, rank
from gitops_ctl.apply import ownership
from gitops_ctl.daemon.channels import Channels, Message, Undeliverable, plain
from gitops_ctl.daemon.sent_log import SentLog
from gitops_ctl.model.changes import Change
from gitops_ctl.model.identity import Key, digest
from gitops_ctl.model.wording import counted
from gitops_ctl.sync.records.reports import AppReport
from gitops_ctl.sync.reporting.event_recorder import TokenBucket

log = logging.getLogger(__name__)

_TROUBLE = {Outcome.FAILED: "failed", Outcome.STALLED: "is stalled", Outcome.HELD: "is held"}
_GATHER_SECONDS = 0.5  # what happens this close together goes in one message
_BURST, _PER_MINUTE = 10, 1
_TRIES = 8  # with pauses that double from 2 s: over four minutes in all
_DRIFT_REPEAT_SECONDS = 3600
_MOST_LISTED = 5
_LONGEST_CAUSE = 300

Told = Mapping[str, str]
"""For each app that a channel last heard bad news of: the outcome, the commit, and a digest of the causes."""


def news(told: Told, apps: Iterable[AppReport]) -> tuple[list[AppReport], dict[str, str]]:
    """The apps that a channel must hear of, and what it has been told once it has."""
    due, after = [], {}
    for app in apps:
        before = told.get(app.name)
        if app.outcome in _TROUBLE:
            outcome, revision, causes = now = (
                str(app.outcome),
                app.commit.revision[:12],
                digest(app.causes)[:8],
            )
            was = before.split(" ") if before else []
            # A commit that leaves the causes as they were is not the one to blame for them.
            if was[:1] == [outcome] and (revision in was or causes in was):
                after[app.name] = " ".join(was)
            else:
                after[app.name] = " ".join(now)
                due.append(app)
        elif before and app.outcome is Outcome.HEALTHY:
            due.append(app)
        elif before:
            after[app.name] = before
    return due, after


def compose(place: str, apps: list[AppReport], drifts: list[tuple[AppReport, str]]) -> Message:
    """Bad news comes first. `drifts` has what was repaired in each app."""
    apps = sorted(apps, key=lambda app: rank(app.outcome))
    items = [
        *((app, _TROUBLE.get(app.outcome, "has recovered"), app.cause) for app in apps),
        *((app, "had drift repaired", cause) for app, cause in drifts),
    ]
    paragraphs = []
    for app, what, cause in items[:_MOST_LISTED]:
        commit = app.commit
        by = f" by {plain(commit.author)}: {plain(commit.subject)}" if commit.author else ""
        lines = [f"{_name(app)} {what}.", f"Commit {commit.revision[:12]}{by}"]
        paragraphs.append("\n".join([*lines, *[f"Cause: {plain(cause[:_LONGEST_CAUSE])}"] * bool(cause)]))
    if rest := Counter(what for _, what, _ in items[_MOST_LISTED:]):
        more = ", ".join(f"{what} ({count})" for what, count in rest.items())
        paragraphs.append(f"And {rest.total()} more: {more}. See gitops-ctl status.")
    first, what, _ = items[0]
    others = f", and {counted(len(items) - 1, 'more update')}" if len(items) > 1 else ""
    severities = {Outcome.FAILED: "failure", Outcome.STALLED: "failure", Outcome.HEALTHY: "success"}
    severity = severities.get(first.outcome, "warning") if apps else "info"
    return Message(f"{plain(place)}: {_name(first)} {what}{others}", "\n\n".join(paragraphs), severity)


def _name(app: AppReport) -> str:
    return f"App {plain(app.name)}" if app.name else "The sync"


class Notifier:
    """Each channel has a task that brings it up to date, so a dead one holds up nothing else."""

    def __init__(
        self,
        channels: Channels,
        sent: SentLog,
        place: str,
        count: Callable[[str, bool], None],
        pod_problem: Callable[[Key], Awaitable[str]],
    ) -> None:
        """`place` names the sync and its cluster. `pod_problem` says why a workload's pods are stuck."""
        self._pod_problem = pod_problem
        self._channels = channels
        self._sent = sent
        self._place = place
        self._count = count
        self._apps: Mapping[str, AppReport] = {}
        self._by_channel: Mapping[str, list[AppReport]] = {}
        self._wakes: dict[str, asyncio.Event] = {}
        self._new_channels: asyncio.Queue[str] = asyncio.Queue()
        self._drifts: dict[str, dict[Key, tuple[AppReport, str]]] = {}  # by channel
        self._drift_told_at: dict[Key, float] = {}

    def note_apps(self, apps: Mapping[str, AppReport]) -> None:
        self._apps = apps
        by_channel = defaultdict(list)
        for app in apps.values():
            for channel in app.channels:
                by_channel[channel].append(app)
        before, self._by_channel = self._by_channel, by_channel
        for channel in before.keys() | by_channel.keys():
            if before.get(channel) != by_channel.get(channel):
                self._wake(channel)

    def note_drift(self, change: Change, app: AppReport) -> None:
        now = time.monotonic()
        while (oldest := next(iter(self._drift_told_at), None)) and (
            now - self._drift_told_at[oldest] > _DRIFT_REPEAT_SECONDS
        ):
            del self._drift_told_at[oldest]
        if app.channels and change.key not in self._drift_told_at:
            self._drift_told_at[change.key] = now
            for channel in app.channels:
                self._drifts.setdefault(channel, {})[change.key] = app, _drift_cause(change)
                self._wake(channel)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                tasks.create_task(self._serve(await self._new_channels.get()))

    def _wake(self, channel: str) -> None:
        if channel not in self._wakes:
            self._wakes[channel] = asyncio.Event()
            self._new_channels.put_nowait(channel)
        self._wakes[channel].set()

    async def _serve(self, channel: str) -> None:
        wake, budget, topic = self._wakes[channel], TokenBucket(_BURST, _PER_MINUTE), f"channel.{channel}"
        before, failures = self._sent.get(topic), 0
        if fault := self._channels.fault(channel):
            log.error("cannot notify the channel %s: %s", channel, fault)
        while True:
            await wake.wait()
            await asyncio.sleep(2**failures if failures else _GATHER_SECONDS)
            wake.clear()
            due, told = news(before, self._by_channel.get(channel, ()))
            # After a restart on a refused commit, the apps' channels are not known.
            told |= {
                name: before[name] for name in before if name in self._apps and not self._apps[name].channels
            }
            drifts = dict(self._drifts.get(channel, {}))
            if due or drifts:
                if not (failures or budget.take()):
                    wake.set()
                    continue
                due.sort(key=lambda app: rank(app.outcome))
                due[:_MOST_LISTED] = [await self._with_pod_problem(app) for app in due[:_MOST_LISTED]]
                message = compose(self._place, due, list(drifts.values()))
                if not await self._deliver(channel, message, is_last_try=failures + 1 == _TRIES):
                    failures += 1
                    wake.set()
                    continue
                for key in drifts:
                    del self._drifts[channel][key]
            before, failures = told, 0
            if not self._channels.fault(channel):  # or the news is still due once its URL is mended
                await self._sent.set(topic, told)

    async def _with_pod_problem(self, app: AppReport) -> AppReport:
        problem = await self._pod_problem(app.stalled_object) if app.stalled_object else ""
        is_known = problem.partition(":")[0] in app.cause
        return app if is_known else app._replace(cause=f"{app.stalled_object}: {problem}")

    async def _deliver(self, channel: str, message: Message, *, is_last_try: bool) -> bool:
        """Whether the message is dealt with: delivered, or given up."""
        try:
            is_sent = await self._channels.send(channel, message)
        except Undeliverable as error:
            self._count(channel, False)
            log.error("cannot notify the channel %s: %s", channel, error)
            return True
        self._count(channel, is_sent)
        if not is_sent:
            then = "the message is dropped" if is_last_try else "trying again"
            log.warning("the channel %s did not accept a message; %s", channel, then)
        return is_sent or is_last_try


def _drift_cause(change: Change) -> str:
    if change.before is None:
        return f"{change.key} had been deleted"
    sync = ownership.sync_of(change.after or change.before)
    rivals = ownership.rivals(change.before, ownership.sync_manager(sync) if sync else ownership.CHILDREN)
    return f"{change.key} had been changed" + (f" by {rivals[-1].get('manager')}" if rivals else "")
