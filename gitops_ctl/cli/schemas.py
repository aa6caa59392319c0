"""`gitops-ctl schemas`."""

from pathlib import Path

import click

from gitops_ctl.cli import options


@click.command()
@options.cluster
@options.kubeconfig
@options.context
@click.pass_obj
def schemas(root: Path, cluster: str | None, kubeconfig: str | None, context: str | None) -> None:
    """Save the cluster's schemas for custom kinds whose CRDs are not in the repo.

    Writes one file for each kind in use to .schemas/crds/, and removes those of kinds no longer in use.
    Commit them, and `validate` checks these kinds too. Only reads the cluster. Exits 1 if the cluster has no
    CRD for one of the kinds.
    """
    from gitops_ctl.cli.running import run
    from gitops_ctl.git.tree import WorkingTree
    from gitops_ctl.kube.connection import Address
    from gitops_ctl.load import saved_schemas
    from gitops_ctl.load.loader import Loader
    from gitops_ctl.model.wording import counted
    from gitops_ctl.report import logs
    from gitops_ctl.report.text import inert
    from gitops_ctl.status.crds import fetch_crds

    logs.start()
    tree = WorkingTree(root)
    snapshot = Loader(cluster).load(tree)
    wanted = saved_schemas.undefined_kinds(snapshot)
    crds = run(fetch_crds(Address(kubeconfig, context), snapshot.settings, wanted))
    # An unreadable app may still use a saved kind.
    unused = set() if snapshot.unreadable_apps else saved_schemas.read_crds(tree, cluster).keys() - wanted
    saved_schemas.save(root, cluster, crds, unused)
    click.echo(f"Saved {counted(len(crds), 'schema')} in {saved_schemas.folder(cluster)}/.")
    if missing := sorted(wanted - crds.keys()):
        click.echo(inert(f"The cluster has no CRD for {', '.join(map(str, missing))}."), err=True)
        raise SystemExit(1)
