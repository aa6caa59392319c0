"""Checking each commit against the one that the cluster has, so that a wrong commit deletes nothing."""

import asyncio
from dataclasses import replace

from gitops_ctl.git.commit_tree import CommitTree
from gitops_ctl.git.history import History, Relation
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Object
from gitops_ctl.sync.commit import Commit, Lineage

_SHORTEST_ID = 7


class WrongCommit(Fatal):
    """The commit must not be applied to this cluster."""


class UnrelatedCommit(WrongCommit):
    """The commit is from another repo than the cluster's. Waiting for a newer one will not help."""


class LineageCheck:
    def __init__(self, status: Object, *, ref_given: bool = False, move_from: str | None = None) -> None:
        """`status` is the GitSync's. `ref_given` and `move_from` are from `--ref` and `--move-from`."""
        self._last = _recorded(status)
        self._ref_given = ref_given
        self._move_from = move_from or ""
        self._has_sought_root = False

    async def admit(self, commit: Commit) -> Commit:
        """The commit with its `lineage`, which the next one is checked against. Raises WrongCommit."""
        if commit.history is None:
            return commit
        last = self._last
        commits = [each.revision for each in commit.log] or [commit.revision]
        if last and last.commits[0] in commits and (last.root or self._has_sought_root):
            lineage = last._replace(commits=commits)
        else:
            lineage = await asyncio.to_thread(self._trace, commits, commit.history)
        if commit.snapshot is None:  # nothing of it is applied, so the cluster stays at the last one
            return commit
        self._last = lineage
        return replace(commit, lineage=lineage)

    def _trace(self, commits: list[str], history: History) -> Lineage:
        last = self._last or Lineage(commits)
        is_near = last.commits[0] in commits
        relation = Relation.DESCENDANT if is_near else _relation(history, last)
        self._check(relation, commits[0], last)
        self._has_sought_root = True
        if relation is Relation.DESCENDANT:
            return Lineage(commits, last.root or history.root(), last.rewrites)
        return Lineage(commits, history.root() or last.root, last.rewrites + 1)

    def _check(self, relation: Relation, revision: str, last: Lineage) -> None:
        applied = last.commits[0]
        may_move = len(self._move_from) >= _SHORTEST_ID and applied.startswith(self._move_from)
        if relation is Relation.UNRELATED and not may_move:
            raise _unrelated(revision, last)
        if relation is Relation.ANCESTOR and not self._ref_given:
            raise WrongCommit(
                f"commit {revision[:12]} is older than {applied[:12]}, which the cluster has. "
                f"Run `git pull`. To roll back, use `git revert`, or pass --ref {revision[:12]}"
            )


async def foresee(status: Object, head: CommitTree | None) -> tuple[Lineage | None, str]:
    """For `diff --live`: the lineage of a commit made on `head`, and a warning if it is behind."""
    if head is None or (last := _recorded(status)) is None:
        return None, ""
    if last.commits[0] in (each.revision for each in await asyncio.to_thread(head.history.log)):
        return last, ""
    relation = await asyncio.to_thread(_relation, head.history, last)
    if relation is Relation.DESCENDANT:
        return last, ""
    if relation is Relation.UNRELATED:
        raise _unrelated(head.commit, last)
    behind = "lacks" if relation is not Relation.UNKNOWN else "may lack"
    applied = last.commits[0][:12]
    warning = f"This checkout {behind} the cluster's commit {applied}, so a sync from it holds deletions."
    return last._replace(rewrites=last.rewrites + 1), warning


def _relation(history: History, last: Lineage) -> Relation:
    """Where the cluster has no root on record, a whole history with none of its commits is another repo's."""
    relation = history.relation_to(last.commits, last.root)
    is_foreign = relation is Relation.UNKNOWN and not last.root and history.root()
    return Relation.UNRELATED if is_foreign else relation


def _unrelated(revision: str, last: Lineage) -> UnrelatedCommit:
    applied = last.commits[0][:12]
    # With no root on record, a stale checkout and a force-push look like another repo.
    relation = "shares no history with" if last.root else "is in a repo that does not have"
    return UnrelatedCommit(
        f"commit {revision[:12]} {relation} {applied}, which this sync has applied to the cluster. "
        "If this is another repo, give it a `name` of its own in gitops.yaml. "
        f"To move the sync to it, run `gitops-ctl sync --move-from {applied}`"
    )


def as_status(lineage: Lineage) -> Object:
    """The `history` field of the GitSync's status."""
    return {"commits": list(lineage.commits), "rewrites": lineage.rewrites} | (
        {"root": lineage.root} if lineage.root else {}
    )


def _recorded(status: Object) -> Lineage | None:
    history = status.get("history", {})
    # Version 0.1 recorded only the commit.
    commits = history.get("commits") or [status.get("startedRevision") or status.get("revision", "")]
    if not all(map(str.isalnum, commits)):  # there is none yet, or it is not safe to hand to git
        return None
    return Lineage(commits, history.get("root"), history.get("rewrites", 0))
