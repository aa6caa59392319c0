"""`gitops-ctl status`."""

import sys
from contextlib import suppress
from pathlib import Path

import click

from gitops_ctl.cli import options


@click.command()
@click.argument("target", metavar="[KIND/NAMESPACE/NAME]", required=False)
@options.namespace("Only this namespace. A team member's rights suffice.")
@click.option("--app", metavar="NAME", help="Only this app.")
@options.sync_name
@click.option("--all", "everything", is_flag=True, help="List healthy apps and objects too, however many.")
@click.option("-w", "--watch", is_flag=True, help="Show it again whenever it changes, until interrupted.")
@options.cluster
@options.kubeconfig
@options.context
@options.output
@click.pass_obj
def status(
    root: Path,
    target: str | None,
    namespace: str | None,
    app: str | None,
    name: str | None,
    everything: bool,
    watch: bool,
    cluster: str | None,
    kubeconfig: str | None,
    context: str | None,
    output: str,
) -> None:
    """Show what is synced and healthy, and why anything is stuck.

    Shows each app with the last commit that changed it, or one object with its descendants and its app.
    Needs no checkout, and writes nothing. Specs that were made by hand are shown too. Exits 1 if anything
    shown is not ready.
    """
    options.log_in_early(kubeconfig, context)
    from gitops_ctl.cli.running import Interrupted, run
    from gitops_ctl.kube.connection import Address
    from gitops_ctl.report import logs
    from gitops_ctl.report.status import as_text
    from gitops_ctl.report.text import inert_json
    from gitops_ctl.status.choice import chosen_settings
    from gitops_ctl.status.collect import collect_status
    from gitops_ctl.status.follow import watch_status
    from gitops_ctl.status.model import ClusterStatus
    from gitops_ctl.status.scope import ScopeOptions

    def show(found: ClusterStatus) -> None:
        if output == "json":
            click.echo(inert_json(found, indent=-1 if watch else 2))
            return
        if watch:
            click.clear()
        click.echo(as_text(found, everything=everything) + "\n" * (watch and not sys.stdout.isatty()))

    logs.start()
    address, settings = Address(kubeconfig, context), chosen_settings(root, name, cluster, any_cluster=True)
    scope = ScopeOptions(namespace, app, target)
    if watch:
        with suppress(Interrupted):
            run(watch_status(address, settings, scope, show))
        return
    show(found := run(collect_status(address, settings, scope)))
    if not found.ready:
        raise SystemExit(1)
