"""A commit, read and ready to sync, or refused as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gitops_ctl.config.settings import SETTINGS_FILE, Settings, read_settings
from gitops_ctl.git.commit_tree import CommitTree
from gitops_ctl.git.history import CommitInfo, History
from gitops_ctl.git.tree import Tree
from gitops_ctl.load.loader import Loader
from gitops_ctl.load.rendered import Freshness
from gitops_ctl.load.snapshot import BUILDING, Snapshot
from gitops_ctl.model.diagnostics import Diagnostic, Fatal, InvalidRepo, Position


class Lineage(NamedTuple):
    """A commit's place in its repo's history, as the GitSync records it."""

    commits: Sequence[str]  # the commit and its latest ancestors, newest first
    root: str | None = None  # the repo's first commit
    rewrites: int = 0  # how often the sync has gone on to a commit that did not descend from the one before


@dataclass(frozen=True)
class Commit:
    revision: str
    snapshot: Snapshot | None  # None if it is refused
    diagnostics: list[Diagnostic] = field(default_factory=list)
    log: tuple[CommitInfo, ...] = ()  # this commit and its latest ancestors; empty for a working tree
    history: History | None = None
    lineage: Lineage | None = None  # set once the commit has been checked against the cluster's

    @property
    def head(self) -> CommitInfo | None:
        """The commit's own author, time and subject."""
        return self.log[0] if self.log else None

    @property
    def errors(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics if each.severity == "error"]

    @property
    def building(self) -> list[Diagnostic]:
        """One for each build or download that is still running."""
        return [each for each in self.diagnostics if each.check == BUILDING]


def settings_for_sync(tree: Tree, cluster: str | None) -> Settings:
    settings = read_settings(tree).for_cluster(cluster)
    if settings.name is None:
        raise Fatal(
            f"a sync needs a `name` in a committed {SETTINGS_FILE}, to mark its objects in the cluster; "
            "`gitops-ctl init` writes one"
        )
    return settings


class Reader:
    """Reads one commit after another, and works only on the files that changed."""

    def __init__(self, settings: Settings) -> None:
        self._first = settings
        self._loader = Loader(settings.cluster, decrypt=True)
        self._freshness = Freshness()
        self._log: tuple[CommitInfo, ...] = ()

    def read(self, tree: Tree, revision: str) -> Commit:
        commit = self._read_files(tree, revision)
        if not isinstance(tree, CommitTree):
            return commit
        self._log = tree.history.log(known=self._log)
        return replace(commit, log=self._log, history=tree.history)

    def _read_files(self, tree: Tree, revision: str) -> Commit:
        try:
            settings = settings_for_sync(tree, self._first.cluster)
            if (settings.name, settings.context) != (self._first.name, self._first.context):
                raise Fatal("`name` or `context` has changed, which a running sync cannot follow: restart it")
        except InvalidRepo as invalid:
            return Commit(revision, None, invalid.diagnostics)
        except Fatal as error:
            return Commit(revision, None, [Diagnostic(Position(SETTINGS_FILE), str(error))])
        snapshot = self._loader.load(tree)
        diagnostics = [
            each if each.blocks_sync else each._replace(severity="warning")
            for each in snapshot.diagnostics
            if each.severity != "note"
        ]
        if stale := self._freshness.stale(tree, snapshot):
            others = f", and {len(stale) - 1} more" if len(stale) > 1 else ""
            note = Diagnostic(Position(stale[0]), f"this file is stale{others}", "run `gitops-ctl render`")
            if settings.require_rendered:
                refusal = note._replace(message=f"{note.message}; requireRendered refuses the commit")
                return Commit(revision, None, [*diagnostics, refusal])
            diagnostics.append(note._replace(severity="warning"))
        return Commit(revision, snapshot, diagnostics)
