"""Polling a ref in Git, and keeping its newest commit, already read."""

import asyncio
import logging
import re
import time
from contextlib import suppress
from math import inf
from typing import NamedTuple

from gitops_ctl.config.settings import Settings
from gitops_ctl.git.commit_tree import CommitTree
from gitops_ctl.git.remote import CommitSource, Unreachable
from gitops_ctl.load.snapshot import CERTIFICATE_CHECK_SECONDS, Document
from gitops_ctl.model.diagnostics import Fatal, InvalidRepo
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.sync.commit import Commit, Reader, settings_for_sync

log = logging.getLogger(__name__)

_REREAD_SECONDS = 30  # a commit with unreadable files is read again: a key or a chart may have arrived
_RETRY_SECONDS = 10
_REWORD_SECONDS = 300
_NUMBER = re.compile(r"\d+")


class Polled(NamedTuple):
    is_news: bool  # there is another commit, or Git's error has changed


class GitPoller:
    def __init__(
        self, source: CommitSource, cluster: str | None, interval: float, events: EventStream
    ) -> None:
        self.settings: Settings | None = None  # of the first usable commit
        self.commit: Commit | None = None
        self.error = ""
        self._events = events
        self._source = source
        self._cluster = cluster
        self._interval = interval
        self._reader: Reader | None = None
        self._read_at = self._error_at = 0.0
        self._reread_after = inf  # seconds
        self._poked = asyncio.Event()
        self._polling = asyncio.Lock()

    def poke(self) -> None:
        self._poked.set()

    async def run(self) -> None:
        while True:
            await self._pause()
            await self._poll()

    async def start(self) -> None:
        """The first poll. If Git is down, takes the commit that an earlier process left on disk, if any.

        A wrong ref or unusable settings raise, here or in `until_settings`, and so end the daemon.
        """
        await self._poll()
        if self.settings is None:
            with suppress(Fatal, InvalidRepo, OSError):
                if tree := await asyncio.to_thread(self._source.last_fetched):
                    self.commit = await asyncio.to_thread(self._read, tree)

    async def until_settings(self) -> None:
        while self.settings is None:
            await self._pause()
            await self._poll()

    async def catch_up(self) -> None:
        """Polls now, unless Git is known to be down: it may take a minute to say so again."""
        if not self.error:
            # The reading thread cannot be cancelled, so the lock must stay held until it ends.
            await asyncio.shield(self._poll())

    async def _pause(self) -> None:
        """Shorter after a failure: with a webhook the interval may be hours, and no push is sent twice."""
        longest = _RETRY_SECONDS if self.error else self._reread_after
        with suppress(TimeoutError):
            async with asyncio.timeout(min(self._interval, longest)):
                await self._poked.wait()
        self._poked.clear()

    async def _poll(self) -> None:
        async with self._polling:
            commit, error = self.commit, self.error
            try:
                self.commit = await asyncio.to_thread(lambda: self._read(self._source.latest()))
                self._note_error("")
            except (Fatal, InvalidRepo, OSError) as failure:
                if self.settings is None and not isinstance(failure, Unreachable):
                    raise
                self._note_error(str(failure))
            except Exception as fault:
                # A bug that one commit triggers must not stop the last good commit being enforced.
                log.debug("internal error", exc_info=True)
                self._note_error(f"internal error ({type(fault).__name__}); run with -v and report it")
            self._events.publish(Polled(is_news=self.commit is not commit or self.error != error))

    def _note_error(self, error: str) -> None:
        """Git's messages hold timings and addresses, which must not make each poll a new failure."""
        is_alike = _NUMBER.sub("", error) == _NUMBER.sub("", self.error)
        if error != self.error and not (is_alike and time.monotonic() - self._error_at < _REWORD_SECONDS):
            self.error, self._error_at = error, time.monotonic()
            log.log(logging.ERROR if error else logging.INFO, "%s", error or "Git answers again")

    def _read(self, tree: CommitTree) -> Commit:
        last = self.commit
        if last and last.revision == tree.commit and time.monotonic() - self._read_at < self._reread_after:
            return last
        if self._reader is None:
            self.settings = settings_for_sync(tree, self._cluster)
            self._reader = Reader(self.settings)
        commit, self._read_at = self._reader.read(tree, tree.commit), time.monotonic()
        is_partial = commit.snapshot and commit.snapshot.unreadable_apps
        random = _with_random_values(commit)
        self._reread_after = _REREAD_SECONDS if is_partial else CERTIFICATE_CHECK_SECONDS if random else inf
        if last and (last.revision, last.diagnostics) == (commit.revision, commit.diagnostics):
            return last if random == _with_random_values(last) else commit
        log.info("commit %s", commit.revision[:12], extra={"revision": commit.revision})
        known = set(last.diagnostics if last else ())
        for each in (each for each in commit.diagnostics if each not in known):
            log.log(logging.ERROR if each.severity == "error" else logging.WARNING, "%s", each)
        return commit


def _with_random_values(commit: Commit) -> list[Document]:
    """A chart with a generated certificate is built again from time to time, and yields other Documents."""
    documents = commit.snapshot.documents.values() if commit.snapshot else ()
    return [each for each in documents if each.random_values_in]
