"""Options that several commands share. The repo's folder (`-C`) arrives through `click.pass_obj`."""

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


def log_in_early(kubeconfig: str | None, context: str | None) -> None:
    """Call before a cluster command's heavy imports, so that the two run side by side."""
    from gitops_ctl.kube import early_login

    early_login.start(kubeconfig, context)
