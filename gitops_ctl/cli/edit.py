"""`gitops-ctl set-image` and `gitops-ctl promote`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gitops_ctl.model.diagnostics import Fatal

if TYPE_CHECKING:
    from gitops_ctl.edit.workspace import Workspace
    from gitops_ctl.load.snapshot import Snapshot


@click.command("set-image")
@click.argument("image")
@click.argument("paths", nargs=-1, type=click.Path(), metavar="[PATH]...")
@click.pass_obj
def set_image(root: Path, image: str, paths: tuple[str, ...]) -> None:
    """Set every use of IMAGE's repository to its version.

    Edits the files under the paths, or in the whole repo, and keeps their comments and layout. Then renders,
    and prints the diff. It does not commit. A binding or Profile whose Release lies outside the paths gets a
    copy of that Release with the new image.
    """
    from gitops_ctl.edit import set_image as editing
    from gitops_ctl.edit.workspace import Workspace
    from gitops_ctl.report.diagnostics import show

    wanted, workspace = editing.wanted_image(image), Workspace(root)
    # With no path every Release is edited in place, so the repo need not be loaded first.
    snapshots = valid_snapshots(root, "nothing was changed") if paths else []
    show(editing.set_image(workspace, snapshots, wanted, paths), root)
    _save(workspace)


@click.command()
@click.argument("source", metavar="FROM")
@click.argument("destination", metavar="TO")
@click.pass_obj
def promote(root: Path, source: str, destination: str) -> None:
    """Point the binding or Profile TO at the Release that FROM runs.

    Each is [CLUSTER:]Kind/namespace/name, or only the name if that is unique. FROM can also be a Release.
    Renders, and prints the diff. It does not commit.
    """
    from gitops_ctl.edit import promotion
    from gitops_ctl.edit.workspace import Workspace

    workspace = Workspace(root)
    promotion.promote(workspace, valid_snapshots(root, "nothing was changed"), source, destination)
    _save(workspace)


def valid_snapshots(root: Path, otherwise: str, cluster: str | None = None) -> "list[Snapshot]":
    """The working tree, for each cluster. If it has errors, shows them and raises Fatal."""
    from gitops_ctl.load.working_tree import load_working_tree
    from gitops_ctl.report.diagnostics import show, tally

    repo = load_working_tree(root, cluster)
    if not repo.valid:
        show(repo.diagnostics, root)
        raise Fatal(f"{otherwise}: the repo has {tally(repo.diagnostics)}")
    return repo.snapshots


def _save(workspace: "Workspace") -> None:
    from gitops_ctl.cli.render import render
    from gitops_ctl.diff.commits import against_commit
    from gitops_ctl.git.tree import WorkingTree
    from gitops_ctl.report.diff.as_text import as_text
    from gitops_ctl.report.text import inert

    if not workspace.changed:
        click.echo("Nothing to change: the files already have this version.")
        return
    with workspace.saved():
        try:
            click.get_current_context().invoke(render)
        except SystemExit:  # `render` has shown the errors
            raise Fatal("the edit was undone, because the repo would not be valid") from None
    for path in workspace.changed:
        click.echo(f"{'edited':<10}{inert(path)}")
    reviews = against_commit(WorkingTree(workspace.root), workspace.before, None)
    click.echo(f"\n{as_text(reviews or [], 'the files before this edit')}")
