"""The commits that lead up to one commit, and how that commit relates to another."""

import os
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from gitops_ctl.git.program import Git, GitFailed
from gitops_ctl.model.redaction import one_line

DEPTH = 20  # how many commits a log has, and how many are fetched from a remote

# With -z each field and path ends in a NUL. No path begins with a slash, so one marks the start of a commit.
_FORMAT = "--format=/%H %P%x00%cd%x00%an%x00%s"
_LOG = (
    *("-c", "log.showRoot=false", "-c", "log.showSignature=false", "--git-dir=.", "log", "-z", _FORMAT),
    *("--date=format-local:%Y-%m-%dT%H:%M:%SZ", "--encoding=UTF-8", "--no-color", "--no-notes"),
    *("--first-parent", "--diff-merges=first-parent", "--name-only", "--no-renames"),
)

Deepen = Callable[[str], Path]
"""Fetches the whole history, and the given commit, as far as it can. Returns the Git folder that has them."""


class CommitInfo(NamedTuple):
    revision: str
    parent: str  # the first one; empty for the first commit of a repo or of a shallow clone
    time: str  # when it was committed, as Kubernetes writes a time
    author: str
    subject: str
    paths: tuple[str, ...] | None  # what it changes, relative to the synced folder; None with no parent


class Relation(Enum):
    """How one commit relates to another."""

    DESCENDANT = auto()  # or the same commit
    ANCESTOR = auto()
    DIVERGED = auto()
    UNRELATED = auto()
    UNKNOWN = auto()  # the part of the history that would tell cannot be fetched


class History:
    """Every method runs git, and `relation_to` and `root` may fetch. None raises for a failure of git."""

    def __init__(self, git: Git, git_dir: Path, commit: str, prefix: str, deepen: Deepen | None) -> None:
        self._git = git
        self._git_dir = git_dir
        self._commit = commit
        self._prefix = prefix
        self._deepen = deepen or (lambda _: git_dir)

    def log(self, known: Sequence[CommitInfo] = ()) -> tuple[CommitInfo, ...]:
        """The commit and its first-parent ancestors, newest first. `known`, an earlier log, saves work."""
        if known:
            log = (*self._log(f"^{known[0].revision}"), *known)[:DEPTH]
            if log[0].revision == self._commit and all(a.parent == b.revision for a, b in pairwise(log)):
                return log
        return tuple(self._log())

    def root(self) -> str | None:
        """The first commit of the history. None in a shallow clone that cannot be deepened."""
        folder = self._deepen(self._commit) if self._is_shallow(self._git_dir) else self._git_dir
        if self._is_shallow(folder):
            return None
        return self._output_or_none(folder, "rev-list", "--first-parent", "--max-parents=0", self._commit)

    def relation_to(self, commits: Sequence[str], root: str | None) -> Relation:
        """How this commit relates to `commits[0]`.

        That commit may be unknown here, so its latest ancestors and its root are given with it.
        """
        other = commits[0]
        if self._commit in commits[1:]:
            return Relation.ANCESTOR
        if self._merge_base(self._git_dir, other) == other:
            return Relation.DESCENDANT
        folder = self._deepen(other)
        if base := self._merge_base(folder, other):
            return {self._commit: Relation.ANCESTOR, other: Relation.DESCENDANT}.get(base, Relation.DIVERGED)
        if any(self._merge_base(folder, each) for each in filter(None, (root, *commits[1:]))):
            return Relation.DIVERGED
        is_known = root or self._output_or_none(folder, "cat-file", "-t", other)
        return Relation.UNRELATED if is_known and not self._is_shallow(folder) else Relation.UNKNOWN

    def _log(self, *excluded: str) -> Iterator[CommitInfo]:
        relative = f"--relative={self._prefix}" if self._prefix else "--no-relative"
        command = (*_LOG, f"--max-count={DEPTH}", relative, self._commit, *excluded, "--")
        try:
            fields = self._git.run(self._git_dir, *command, env={"TZ": "UTC"}).split("\0")[:-1]
        except GitFailed:
            return
        start = 0
        while start < len(fields):
            ids, time, author, subject = fields[start : start + 4]
            end = next((at for at in range(start + 4, len(fields)) if fields[at][:1] == "/"), len(fields))
            revision, parent, *_ = ids[1:].split(" ")
            paths = tuple(path.removeprefix("\n") for path in fields[start + 4 : end]) if parent else None
            yield CommitInfo(revision, parent, time, _text(author), _text(subject), paths)
            start = end

    def _merge_base(self, folder: Path, other: str) -> str | None:
        return self._output_or_none(folder, "merge-base", "--end-of-options", self._commit, other)

    def _is_shallow(self, folder: Path) -> bool:
        return self._output_or_none(folder, "rev-parse", "--is-shallow-repository") != "false"

    def _output_or_none(self, folder: Path, *args: str) -> str | None:
        try:
            return self._git.run(folder, "--git-dir=.", *args).strip()
        except GitFailed:
            return None


def _text(field: str) -> str:
    return one_line(os.fsencode(field).decode(errors="replace"))
