"""`gitops-ctl versions`."""

from pathlib import Path

import click

from gitops_ctl.cli import options


@click.command()
@click.option("-n", "--namespace", metavar="NAME", help="Only the workloads in this namespace.")
@options.cluster
@options.output
@click.pass_obj
def versions(root: Path, namespace: str | None, cluster: str | None, output: str) -> None:
    """Show which image of each workload is declared for each cluster and Target.

    It reads the working tree, and needs no cluster.
    """
    from gitops_ctl.cli.edit import valid_snapshots
    from gitops_ctl.edit.versions import versions as declared
    from gitops_ctl.report.versions import as_json, as_table

    found = declared(valid_snapshots(root, "nothing was listed", cluster))
    found = [each for each in found if namespace in (None, each.workload.namespace)]
    click.echo(as_json(found) if output == "json" else as_table(found))
