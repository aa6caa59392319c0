"""`gitops-ctl init`: a working repo in one command."""

from pathlib import Path

import click


@click.command()
@click.option("--name", help="Marks this repo's objects in a cluster.  [default: the folder's name]")
@click.option(
    "--action",
    metavar="OWNER/REPO@REF",
    help="Where on GitHub the workflow gets gitops-ctl.  [default: where this copy was installed from]",
)
@click.pass_obj
def init(root: Path, name: str | None, action: str | None) -> None:
    """Start a repo in this folder.

    Writes the settings, a first team and site, editor schemas and the pull-request workflow. A file that
    exists is never overwritten.
    """
    from gitops_ctl.config.settings import SETTINGS_FILE
    from gitops_ctl.install import starter
    from gitops_ctl.install.starter_action import given_source, installed_source

    source = installed_source() if action is None else given_source(action)
    name = "" if (root / SETTINGS_FILE).exists() else starter.name_for(root, name)
    directory = starter.start_git(root)
    written = []
    for path, created in starter.write_missing(root, name, source, directory):
        click.echo(f"{'wrote' if created else 'skipped':<9}{path}")
        written += [path] * created

    advice = []
    if starter.WORKFLOW in written and not source:
        advice.append(
            "The workflow does not know where gitops-ctl is on GitHub. Set the repository variables\n"
            "GITOPS_CTL_REPOSITORY and GITOPS_CTL_REF, or delete it and run `init --action OWNER/REPO@REF`."
        )
    if starter.WORKFLOW in written and directory != ".":
        advice.append("GitHub runs only the workflows at the top of a repository: move .github/ there.")
    if written:
        advice.append("Next: edit specs/, run `gitops-ctl render`, commit, and run `gitops-ctl sync --once`.")
    for text in advice:
        click.echo(f"\n{text}", err=True)
