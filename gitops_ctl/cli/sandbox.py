"""`gitops-ctl sandbox up|down`."""

import shlex
import signal
from pathlib import Path

import click

_folder = click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the sandbox keeps its state. Default: ~/.local/state/gitops-ctl/sandbox.",
)


@click.group()
def sandbox() -> None:
    """Run a real Kubernetes control plane on this machine."""


@sandbox.command()
@_folder
@click.option("--pods/--no-pods", default=True, help="Whether a stand-in marks pods Ready. Default: it does.")
@click.pass_obj
def up(root: Path, folder: Path | None, pods: bool) -> None:
    """Start the sandbox, and print the shell lines that point at it.

    \b
    eval "$(gitops-ctl sandbox up)"
    """
    from gitops_ctl.sandbox.control_plane import Sandbox, default_folder

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a start cut short cleans up
    box = Sandbox(root / (folder or default_folder()))
    state = "is up" if box.start(pods=pods) else "is already up"
    click.echo(f"The sandbox {state} at {box.admin.server}.", err=True)
    if pods:
        click.echo("Pods are simulated: they turn Ready, but no container runs.", err=True)
    else:
        click.echo("There are no nodes: pods stay Pending.", err=True)
    click.echo(f"export KUBECONFIG={shlex.quote(str(box.kubeconfig))}")
    if box.kubectl:
        click.echo(f'export PATH="$PATH":{shlex.quote(str(box.kubectl.parent))}')


@sandbox.command()
@_folder
@click.pass_obj
def down(root: Path, folder: Path | None) -> None:
    """Stop the sandbox, and delete everything in it."""
    from gitops_ctl.sandbox.control_plane import Sandbox, default_folder

    box = Sandbox(root / (folder or default_folder()))
    click.echo("The sandbox is down." if box.stop() else f"There is no sandbox in {box.folder}.", err=True)


@sandbox.command()
def tools() -> None:
    """Fetch the helm, kustomize and sops that the daemon's image has, and print their folder.

    \b
    PATH="$(gitops-ctl sandbox tools):$PATH"
    """
    from gitops_ctl.sandbox import binaries

    click.echo(binaries.fetch(binaries.TOOLS))
