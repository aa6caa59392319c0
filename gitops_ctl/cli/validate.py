"""`gitops-ctl validate`: every offline check, all errors at once."""

from pathlib import Path

import click

from gitops_ctl.cli import options
from gitops_ctl.cli.exiting import never_freed


@click.command()
@options.cluster
@options.output
@click.pass_obj
def validate(root: Path, cluster: str | None, output: str) -> None:
    """Check the specs and gitops.yaml, with no cluster.

    Also checks every object as the API server would: its schema, Pod Security and quota. Exits 1 if there is
    an error. Warnings and notes do not fail it.
    """
    from gitops_ctl.load.working_tree import load_working_tree
    from gitops_ctl.model.wording import counted
    from gitops_ctl.report.diagnostics import annotate, as_json, show, tally
    from gitops_ctl.report.text import inert_json

    repo = never_freed(load_working_tree(root, cluster, predict=True))
    diagnostics = repo.diagnostics
    documents = len({key for snapshot in repo.snapshots for key in snapshot.documents})
    if output == "json":
        annotate(diagnostics, root)
        result = {"valid": repo.valid, "documents": documents, "diagnostics": as_json(diagnostics)}
        click.echo(inert_json(result))
    else:
        show(diagnostics, root)
        counts = [counted(documents, "document")] * repo.valid + [tally(diagnostics)] * bool(diagnostics)
        click.echo(f"{'Valid' if repo.valid else 'Invalid'}: {', '.join(counts)}.")
    if not repo.valid:
        raise SystemExit(1)
