"""Loads the working tree for the offline commands: for every cluster, and without decrypting."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gitops_ctl.config.settings import read_settings
from gitops_ctl.git.tree import WorkingTree
from gitops_ctl.load.loader import Loader
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.diagnostics import Diagnostic, InvalidRepo

if TYPE_CHECKING:
    from gitops_ctl.load.sources.lock import Pins


class LoadedRepo(NamedTuple):
    snapshots: list[Snapshot]
    diagnostics: list[Diagnostic]
    rendered: str = ""  # the folder that `render` writes these snapshots to

    @property
    def valid(self) -> bool:
        return all(each.severity != "error" for each in self.diagnostics)


def load_working_tree(
    root: Path,
    cluster: str | None,
    *,
    every_cluster: bool = True,
    predict: bool = False,
    pinning: "Pins | None" = None,
) -> LoadedRepo:
    """Loads the named cluster, or else every cluster. Errors in gitops.yaml are returned as diagnostics.

    `predict` adds what only `validate` reports: what the API server would say, and notes. With `pinning`,
    new remote content is added to it instead of being refused.
    """
    tree = WorkingTree(root)
    try:
        settings = read_settings(tree)
        is_single = cluster is not None or not settings.clusters or not every_cluster
        names: list[str | None] = [cluster] if is_single else [*settings.clusters]
        snapshots = [Loader(name, pinning=pinning).load(tree) for name in names]
        found = [_once_each(_diagnostics(tree, each, predict)) for each in snapshots]
    except InvalidRepo as error:
        return LoadedRepo([], error.diagnostics)
    if is_single:
        return LoadedRepo(snapshots, found[0], snapshots[0].settings.rendered)

    affected: dict[Diagnostic, list[str]] = {}
    for name, diagnostics in zip(settings.clusters, found, strict=True):
        for diagnostic in diagnostics:
            affected.setdefault(diagnostic, []).append(name)
    merged = [
        each
        if len(clusters) == len(names)
        else each._replace(message=f"{each.message} [{', '.join(clusters)}]")
        for each, clusters in affected.items()
    ]
    return LoadedRepo(snapshots, sorted(merged), settings.rendered)


def _once_each(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Several apps can have the same fault, such as a missing `helm`."""
    return list({each._replace(app=""): each for each in diagnostics}.values())


def _diagnostics(tree: WorkingTree, snapshot: Snapshot, predict: bool) -> list[Diagnostic]:
    if not predict:
        return [each for each in snapshot.diagnostics if each.severity != "note"]
    # Imported late, so that `render` and `diff` load no schemas.
    from gitops_ctl.load.predictions import predicted
    from gitops_ctl.load.saved_schemas import read_crds

    return sorted([*snapshot.diagnostics, *predicted(snapshot, read_crds(tree, snapshot.settings.cluster))])
