"""Finding the commits behind a part's changes, without ever naming a commit that is only another team's."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile

from gitops_ctl.api.app_status import HistoryEntry
from gitops_ctl.git.history import DEPTH, CommitInfo
from gitops_ctl.model.timestamps import timestamp

Concerns = Callable[[CommitInfo], bool]
"""Whether a commit changes files of a part."""

_LONGEST_TEXT = 200


class Commits:
    """The log of the commit that the sync is at."""

    def __init__(self, revision: str, recorded: Iterable[HistoryEntry]) -> None:
        """`revision` is where the last run got to, and `recorded` the newest entry of each of its records."""
        self.revision = revision
        self._log: Sequence[CommitInfo] = ()
        self._new: Sequence[CommitInfo] = ()  # taken up together, newest first
        self._stamps = {each.revision: (each.serial, each.time) for each in recorded}
        self._serial = max((serial for serial, _ in self._stamps.values()), default=0)

    def move_to(self, revision: str, log: Sequence[CommitInfo]) -> bool:
        """Returns whether it is another commit."""
        self._log = log or [CommitInfo(revision, "", "", "", "", None)]
        self._new = _after(self._log, self.revision)
        self._stamps = {
            each.revision: self._stamps[each.revision] for each in log if each.revision in self._stamps
        }
        for commit in reversed(self._new):
            self._stamp(commit.revision)
        self.revision = revision
        return bool(self._new)

    def new(self, concerns: Concerns) -> list[HistoryEntry]:
        """Entries for the commits that have just been taken up, newest first."""
        return self._entries(self._new, concerns)

    def since(self, revision: str, concerns: Concerns) -> list[HistoryEntry]:
        return self._entries(_after(self._log, revision), concerns)

    def unnamed(self) -> HistoryEntry:
        """For changes that no commit in the log explains. The newest may be another team's."""
        return self._entry(self._log[0]._replace(author="", subject=""))

    def _entries(self, commits: Sequence[CommitInfo], concerns: Concerns) -> list[HistoryEntry]:
        # A commit with no parent has no known paths. It counts, unless it is only where the log was cut off.
        found = [
            each for each in commits if (len(self._log) < DEPTH if each.paths is None else concerns(each))
        ]
        # With no known starting point, the older ones may be from before the sync.
        return list(map(self._entry, found[:1] if len(commits) == len(self._log) else found))

    def _entry(self, commit: CommitInfo) -> HistoryEntry:
        serial, time = self._stamps.get(commit.revision) or self._stamp(commit.revision)
        author, subject = commit.author[:_LONGEST_TEXT], commit.subject[:_LONGEST_TEXT]
        return HistoryEntry(commit.revision, serial, time, author, subject)

    def _stamp(self, revision: str) -> tuple[int, str]:
        self._serial += 1
        self._stamps[revision] = self._serial, timestamp()
        return self._stamps[revision]


def _after(log: Sequence[CommitInfo], revision: str) -> list[CommitInfo]:
    return list(takewhile(lambda commit: commit.revision != revision, log))
