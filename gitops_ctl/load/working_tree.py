"""Loads the working tree for the offline commands: for every cluster, and without decrypting."""

from pathlib import Path
from typing import NamedTuple

from gitops_ctl.config.settings import read_settings
from gitops_ctl.git.tree import WorkingTree
from gitops_ctl.load.loader import Loader
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.diagnostics import Diagnostic, InvalidRepo


class LoadedRepo(NamedTuple):
    snapshots: list[Snapshot]
    diagnostics: list[Diagnostic]
    rendered: str = ""  # the folder that `render` writes these snapshots to

    @property
    def valid(self) -> bool:
        return all(each.severity != "error" for each in self.diagnostics)


def load_working_tree(root: Path, cluster: str | None, *, every_cluster: bool = True) -> LoadedRepo:
    """Loads the named cluster, or else every cluster. Errors in gitops.yaml are returned as diagnostics."""
    tree = WorkingTree(root)
    try:
        settings = read_settings(tree)
    except InvalidRepo as error:
        return LoadedRepo([], error.diagnostics)
    if cluster is not None or not settings.clusters or not every_cluster:
        snapshot = Loader(cluster).load(tree)
        return LoadedRepo([snapshot], snapshot.diagnostics, snapshot.settings.rendered)

    snapshots = [Loader(name).load(tree) for name in settings.clusters]
    affected: dict[Diagnostic, list[str]] = {}
    for name, snapshot in zip(settings.clusters, snapshots, strict=True):
        for diagnostic in snapshot.diagnostics:
            affected.setdefault(diagnostic, []).append(name)
    diagnostics = [
        each
        if len(names) == len(snapshots)
        else each._replace(message=f"{each.message} [{', '.join(names)}]")
        for each, names in affected.items()
    ]
    return LoadedRepo(snapshots, sorted(diagnostics), settings.rendered)
