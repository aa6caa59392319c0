"""`gitops-ctl ui`."""

from contextlib import suppress
from pathlib import Path

import click

from gitops_ctl.cli import options


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="PORT", help="Default: any free one."
)
@click.option("--open", "open_browser", is_flag=True, help="Open the view in your browser.")
@options.namespace("Only this namespace. A team member's rights suffice.")
@options.sync_name
@options.cluster
@options.kubeconfig
@options.context
@click.pass_obj
def ui(
    root: Path,
    port: int,
    open_browser: bool,
    namespace: str | None,
    name: str | None,
    cluster: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Serve a live, read-only web view of the cluster, and print its URL.

    It listens on 127.0.0.1 and uses your kubeconfig, so it shows what your own rights let you read. Anyone
    on this machine who has the URL sees the same. In a checkout it also shows `diff --live`.
    """
    import threading
    import webbrowser

    from gitops_ctl.cli.running import Interrupted, run
    from gitops_ctl.kube.connection import Address
    from gitops_ctl.report import logs
    from gitops_ctl.status.choice import chosen_settings
    from gitops_ctl.ui.server import serve
    from gitops_ctl.ui.working_tree import WorkingTreeDiff

    def working_tree(only_namespace: str) -> WorkingTreeDiff:
        given = {
            "namespace": only_namespace,
            "cluster": cluster,
            "kubeconfig": kubeconfig,
            "context": context,
        }
        return WorkingTreeDiff(root, [f"--{option}={value}" for option, value in given.items() if value])

    def announce(url: str) -> None:
        click.echo(url)
        click.echo("Open this URL in a browser. Ctrl-C stops the view.", err=True)
        if open_browser:  # some browsers' commands return only when the browser exits
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    logs.start()
    settings = chosen_settings(root, name, cluster, any_cluster=True)
    in_checkout = name is None and settings.name is not None
    address = Address(kubeconfig, context)
    with suppress(Interrupted):
        run(serve(address, settings, namespace, port, working_tree if in_checkout else None, announce))
