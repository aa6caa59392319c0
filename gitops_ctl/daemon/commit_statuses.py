"""A status on each commit: pending, then success once the apps that it changed are healthy, or failure."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Mapping

from gitops_ctl.api.app_status import Outcome, rank
from gitops_ctl.daemon.forges import CommitState, Forge, NotPosted
from gitops_ctl.daemon.sent_log import SentLog
from gitops_ctl.model.wording import counted
from gitops_ctl.sync.records.reports import AppReport

log = logging.getLogger(__name__)

_TOPIC = "forge.commits"
_PAUSE_SECONDS = 1  # GitHub asks for this between writes
_LONGEST_PAUSE_SECONDS = 300
_MOST_FOLLOWED = 50
_ORDER = list(CommitState)  # a status never moves back in this order, so a commit gets three at the most


def verdict(apps: Iterable[AppReport]) -> tuple[CommitState, str]:
    """The state and the description for a commit that changed these apps."""
    apps = sorted(apps, key=lambda app: rank(app.outcome))
    if not apps:
        return CommitState.SUCCESS, "It changes nothing in this cluster"
    worst = apps[0]
    if worst.outcome is Outcome.HEALTHY:
        return CommitState.SUCCESS, f"Applied and healthy: {counted(len(apps), 'app')}"
    description = f"{worst.outcome}: " + ": ".join(filter(None, [worst.name, worst.cause]))
    return CommitState.FAILURE if worst.outcome.is_trouble else CommitState.PENDING, description


class CommitStatuses:
    def __init__(self, forge: Forge, sent: SentLog, context: str, count: Callable[[bool], None]) -> None:
        self._forge = forge
        self._sent = sent
        self._context = context
        self._count = count
        self._newest = ""  # the commit that is being applied
        self._reported = ""  # the commit that `_apps` is about
        self._apps: Mapping[str, AppReport] = {}
        self._changed: dict[str, set[str]] = {}  # the apps that each commit changed
        self._wake = asyncio.Event()

    def note_commit(self, revision: str) -> None:
        self._newest = revision
        self._wake.set()

    def note_apps(self, revision: str, apps: Mapping[str, AppReport]) -> None:
        self._reported, self._apps = revision, apps
        self._changed[revision] = {name for name, app in apps.items() if app.revision == revision}
        self._wake.set()

    async def run(self) -> None:
        failures, last_error = 0, ""
        while True:
            await self._wake.wait()
            self._wake.clear()
            try:
                await self._bring_up_to_date()
                failures, last_error = 0, ""
            except NotPosted as error:
                if str(error) != last_error:
                    log.warning("cannot set a commit status: %s; trying again", last_error := str(error))
                failures += 1
                await asyncio.sleep(max(error.retry_after or 0, min(2**failures, _LONGEST_PAUSE_SECONDS)))
                self._wake.set()

    async def _bring_up_to_date(self) -> None:
        for revision in dict.fromkeys([self._newest, *self._sent.get(_TOPIC)]):
            posted = self._sent.get(_TOPIC).get(revision)
            state, description = self._status(revision, posted)
            if revision and (posted not in _ORDER or _ORDER.index(state) > _ORDER.index(CommitState(posted))):
                await self._post(revision, state, description)
        followed = [each for each in self._sent.get(_TOPIC).items() if self._may_change(*each)]
        await self._sent.set(_TOPIC, dict(followed[-_MOST_FOLLOWED:]))
        kept = (self._newest, *self._sent.get(_TOPIC))
        self._changed = {revision: self._changed[revision] for revision in kept if revision in self._changed}

    async def _post(self, revision: str, state: CommitState, description: str) -> None:
        try:
            await self._forge.post(revision, self._context, state, description)
            self._count(True)
        except NotPosted as error:
            self._count(False)
            if error.retry_after is not None:
                raise
            log.error("cannot set the status of commit %s: %s", revision[:12], error)
        await self._sent.set(_TOPIC, {**self._sent.get(_TOPIC), revision: state})
        await asyncio.sleep(_PAUSE_SECONDS)

    def _status(self, revision: str, posted: str | None) -> tuple[CommitState, str]:
        if self._reported != self._newest or (posted and not self._may_change(revision, posted)):
            return CommitState.PENDING, "Being applied"
        names = self._changed.get(revision) or self._still_at(revision)
        if not names and revision not in self._changed:  # overtaken before it was reported on
            names = self._changed.get(self._reported, set())
        apps = [self._apps[name] for name in names if name in self._apps]
        state, description = verdict(apps)
        if any(app.revision != revision for app in apps):
            description = f"Superseded by {self._reported[:7]}. {description}"
        return state, description

    def _still_at(self, revision: str) -> set[str]:
        return {name for name, app in self._apps.items() if app.revision == revision}

    def _may_change(self, revision: str, posted: str) -> bool:
        """Whether the posted status can still change: a failure that only a later commit mends cannot."""
        if revision == self._newest or posted == CommitState.PENDING or self._reported != self._newest:
            return True
        at = self._still_at(revision)
        return posted == CommitState.FAILURE and bool(at) and at >= self._changed.get(revision, at)
