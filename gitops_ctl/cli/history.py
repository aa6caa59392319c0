"""`gitops-ctl history`."""

from pathlib import Path
from typing import Any

import click

from gitops_ctl.cli import options
from gitops_ctl.model.wording import namespace_or_cluster

_MOST_SHOWN = 20


@click.command()
@options.namespace("Only what changed in this namespace. Needs only the right to view it.")
@click.option("--app", metavar="NAME", help="Only this app.")
@options.sync_name
@options.cluster
@options.kubeconfig
@options.context
@options.output
@click.pass_obj
def history(root: Path, /, **given: Any) -> None:
    """Show the last commits that changed each app, and how they fared.

    Newest first: the time, author, subject, changed objects and outcome. The text shows 20 entries, and JSON
    has the last 20 of each app. Needs no checkout, and writes nothing.
    """
    options.log_in_early(given["kubeconfig"], given["context"])
    from gitops_ctl.cli.running import run
    from gitops_ctl.kube.connection import Address
    from gitops_ctl.report import logs
    from gitops_ctl.report.history import as_text
    from gitops_ctl.report.text import inert_json
    from gitops_ctl.status.choice import chosen_settings
    from gitops_ctl.status.history import read_history

    logs.start()
    address, namespace = Address(given["kubeconfig"], given["context"]), given["namespace"] or ""
    settings = chosen_settings(root, given["name"], given["cluster"], any_cluster=True)
    commits = run(read_history(address, settings, namespace, given["app"]))
    if given["output"] == "json":
        click.echo(inert_json({"commits": commits}))
    elif commits:
        click.echo(as_text(commits[:_MOST_SHOWN]))
    else:
        of = f" of the sync {settings.name}" if settings.name else ""
        click.echo(f"No commit{of} has been recorded in {namespace_or_cluster(namespace)}.")
