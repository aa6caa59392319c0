"""`gitops-ctl install` and `gitops-ctl uninstall`."""

from pathlib import Path
from typing import Any

import click

from gitops_ctl.cli import options


@click.command()
@click.option("--image", required=True, help="The daemon's image, built from this project's Dockerfile.")
@click.option("--repo", required=True, metavar="URL", help="What the daemon follows, over HTTPS or SSH.")
@click.option("--ref", help="A branch, tag or commit id. Default: the repo's default branch.")
@click.option(
    "--namespace", default="gitops-ctl", metavar="NAME", help="For the daemon. Default: gitops-ctl."
)
@click.option(
    "--git-secret",
    metavar="NAME",
    help="A Secret there with `username` and `password`, or for SSH `ssh-privatekey` and `known_hosts`.",
)
@click.option("--age-secret", metavar="NAME", help="A Secret there with `age.agekey`, for SOPS.")
@click.option("--webhook-secret", metavar="NAME", help="A Secret there with `token`, which turns /hook on.")
@click.option(
    "--notify-secret",
    metavar="NAME",
    help="A Secret there whose keys become variables, such as `GITOPS_CTL_NOTIFY_PLATFORM`.",
)
@click.option(
    "--helm-secret",
    metavar="NAME",
    help="A Secret there with `.dockerconfigjson` or `repositories.yaml`, for private charts.",
)
@click.option("--adopt", is_flag=True, help="Passed on to `sync`.")
@click.option("--cleanup-hook", metavar="CMD", help="Passed on to `sync`. The image must have the program.")
@click.option("--move-from", metavar="COMMIT", help="Passed on to `sync`.")
@click.option("--apply", is_flag=True, help="Apply the manifests instead of printing them.")
@click.option(
    "--drop",
    multiple=True,
    metavar="OPTION",
    help="With --apply, remove an option that the installed daemon has, as in `--drop ref`. Repeatable.",
)
@options.cluster
@options.kubeconfig
@options.context
@click.pass_obj
def install(
    root: Path,
    /,
    apply: bool,
    drop: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    **given: Any,
) -> None:
    """Print or apply the manifests that run the daemon in a cluster.

    Its permissions cover the everyday kinds, and whatever else this checkout declares or, outside a checkout,
    --repo does. `diff` says when a change needs more: then run it again, with the same options.
    """
    if not apply and (kubeconfig or context or drop):
        raise click.UsageError("--kubeconfig, --context and --drop need --apply.")

    from gitops_ctl.cli.running import run
    from gitops_ctl.install import installation
    from gitops_ctl.install.daemon_options import DaemonOptions
    from gitops_ctl.install.dropped_options import check_drops
    from gitops_ctl.kube.connection import Address
    from gitops_ctl.report import logs
    from gitops_ctl.report.text import inert
    from gitops_ctl.yamlio.writer import encoded

    logs.start()
    daemon = DaemonOptions(**given)
    drops = [each.removeprefix("--") for each in drop]
    check_drops(daemon, drops)
    snapshot = installation.read_repo(root, daemon)
    if not apply:
        click.echo(encoded(installation.printable(snapshot, daemon)), nl=False)
        return
    for change in run(installation.install(Address(kubeconfig, context), snapshot, daemon, drops)):
        click.echo(inert(f"{change.action:<11}{change.key}"))
    click.echo("Next: `gitops-ctl status --watch`.", err=True)


@click.command()
@options.sync_name
@options.cluster
@options.kubeconfig
@options.context
@click.pass_obj
def uninstall(
    root: Path, name: str | None, cluster: str | None, kubeconfig: str | None, context: str | None
) -> None:
    """Remove the daemon and our finalizers; keep the workloads.

    Needs no daemon. Other syncs go on working. If it is interrupted, run it again.
    """
    from gitops_ctl.cli.running import run
    from gitops_ctl.install import removal
    from gitops_ctl.kube.connection import Address
    from gitops_ctl.report import logs
    from gitops_ctl.report.text import inert
    from gitops_ctl.status.choice import chosen_settings

    logs.start()
    settings = chosen_settings(root, name, cluster)
    run(removal.uninstall(Address(kubeconfig, context), settings, lambda line: click.echo(inert(line))))
