"""`gitops-ctl render`: the working tree's specs as plain manifests."""

from pathlib import Path

import click

from gitops_ctl.cli import options
from gitops_ctl.cli.exiting import never_freed

_MOST_LISTED = 50


@click.command()
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if the rendered folder is stale.")
@click.option("--stdout", is_flag=True, help="Print the manifests, in an order that kubectl can apply.")
@options.cluster
@click.pass_obj
def render(root: Path, check: bool, stdout: bool, cluster: str | None) -> None:
    """Write the manifests that the specs expand to.

    They go to rendered/, one object a file. Secrets are left out. If a spec is invalid, nothing is written.
    The digest of each new remote chart or base goes to gitops.lock.
    --stdout refuses a chart that puts a random value outside a Secret, as only `sync` can fill it in.
    """
    if check and stdout:
        raise click.UsageError("--check and --stdout cannot be used together.")

    from gitops_ctl.load.rendered import carry_out, in_apply_order, placeholder_errors, plan_update
    from gitops_ctl.load.sources.lock import LOCK_FILE, Pins, update_lock
    from gitops_ctl.load.working_tree import load_working_tree
    from gitops_ctl.model.diagnostics import Diagnostic, Position
    from gitops_ctl.model.wording import counted
    from gitops_ctl.report.diagnostics import annotate, show, tally
    from gitops_ctl.report.text import inert
    from gitops_ctl.yamlio.writer import encoded

    pinning: Pins | None = None if check or stdout else {}
    repo = never_freed(load_working_tree(root, cluster, every_cluster=not stdout, pinning=pinning))
    show(repo.diagnostics, root)
    if not repo.valid:
        click.echo(f"Nothing was rendered: {tally(repo.diagnostics)}.", err=True)
        raise SystemExit(1)
    if stdout:
        if errors := placeholder_errors(repo.snapshots[0]):
            show(errors, root)
            click.echo(f"Nothing was printed: {tally(errors)}.", err=True)
            raise SystemExit(1)
        click.echo(encoded(in_apply_order(repo.snapshots[0])), nl=False)
        return

    if pinning is not None and update_lock(root, pinning, keep_unused=cluster is not None):
        click.echo(f"{'updated':<10}{LOCK_FILE}")
    update = plan_update(root, repo.rendered, repo.snapshots)
    folder, stale = inert(repo.rendered), sorted([*update.writes, *update.removals])
    if not stale:
        click.echo(f"{folder}/ is up to date: {counted(update.unchanged, 'file')}.")
        return
    if not check:
        carry_out(root, update)
    for path in stale[:_MOST_LISTED]:
        if path not in update.writes:
            verb = "left over" if check else "removed"
        else:
            verb = ("differs" if (root / path).exists() else "missing") if check else "wrote"
        click.echo(f"{verb:<10}{inert(path)}")
    if len(stale) > _MOST_LISTED:
        click.echo(f"... and {len(stale) - _MOST_LISTED:,} more")
    if check:
        hint = "run `gitops-ctl render` and commit the result"
        annotate(
            [Diagnostic(Position(path), "this file is stale", hint) for path in stale[:_MOST_LISTED]], root
        )
        click.echo(f"{folder}/ is stale in {counted(len(stale), 'file')}: {hint}.")
        raise SystemExit(1)
    done = f"{len(update.writes):,} written, {len(update.removals):,} removed, {update.unchanged:,} unchanged"
    click.echo(f"{folder}/: {done}.")
