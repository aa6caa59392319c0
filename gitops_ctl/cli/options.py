"""Options that several commands share. The repo's folder (`-C`) arrives through `click.pass_obj`."""

import re
from collections.abc import Callable
from typing import Any

import click

cluster = click.option("--cluster", metavar="NAME", help="One of the clusters in gitops.yaml.")
kubeconfig = click.option(
    "--kubeconfig",
    type=click.Path(exists=True, dir_okay=False),
    help="Default: $KUBECONFIG, then ~/.kube/config, then the pod's own credentials.",
)
context = click.option("--context", metavar="NAME", help="Default: the kubeconfig's current context.")
output = click.option(
    "-o", "--output", type=click.Choice(["text", "json"]), default="text", help="Format of the result."
)
sync_name = click.option(
    "--name",
    metavar="SYNC",
    help="The sync's `name`. Default: this checkout's, or else what the cluster has.",
)


def namespace(description: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """The -n option of a command that a member of a team may run."""
    return click.option("-n", "--namespace", metavar="NAME", callback=_checked_namespace, help=description)


def _checked_namespace(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    """An empty namespace, as from an unset variable, must not stand for the whole cluster."""
    if value is not None and not re.fullmatch("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", value):
        raise click.BadParameter("a namespace has up to 63 lower-case letters, digits and dashes")
    return value


def log_in_early(kubeconfig: str | None, context: str | None) -> None:
    """Call before a cluster command's heavy imports, so that the two run side by side."""
    from gitops_ctl.kube import early_login

    early_login.start(kubeconfig, context)
