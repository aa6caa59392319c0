"""`gitops-ctl diff`: what the working tree would change, against a commit or a cluster."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from gitops_ctl.cli import options
from gitops_ctl.model.diagnostics import Diagnostic, Fatal

if TYPE_CHECKING:
    from gitops_ctl.diff.review import Review


@click.command()
@click.option("--base", metavar="REF", help="Compare with this commit, offline.  [default: HEAD]")
@click.option("--live", is_flag=True, help="Compare with the cluster: the plan that sync would carry out.")
@options.namespace("With --live: only this namespace. Needs only a team member's rights.")
@options.cluster
@options.kubeconfig
@options.context
@click.option("--adopt", is_flag=True, help="With --live: plan as `sync --adopt` would.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    help="Format of the result.",
)
@click.pass_obj
def diff(
    root: Path,
    base: str | None,
    live: bool,
    namespace: str | None,
    cluster: str | None,
    kubeconfig: str | None,
    context: str | None,
    adopt: bool,
    output: str,
) -> None:
    """Show what the working tree would change.

    Dangers come first, then the fields. Nothing is written. Exits 0 if nothing differs, 1 if something
    does, and 2 on an error.
    """
    if live and base is not None:
        raise click.UsageError("--base and --live cannot be used together.")
    if not live and (kubeconfig or context or adopt or namespace):
        raise click.UsageError("--kubeconfig, --context, --adopt and --namespace need --live.")
    if live:
        options.log_in_early(kubeconfig, context)

    from gitops_ctl.diff.review import exit_code
    from gitops_ctl.report.diff.as_json import as_json
    from gitops_ctl.report.diff.as_markdown import as_markdown
    from gitops_ctl.report.diff.as_text import as_text

    if live:
        planned, is_refused = _live(root, cluster, kubeconfig, context, adopt, namespace)
        against, reviews = "the cluster", [planned]
    else:
        ref = "HEAD" if base is None else base
        against = ref[:12] if re.fullmatch("[0-9a-f]{40,}", ref) else ref
        reviews, is_refused = _offline(root, ref, cluster), False
    report = {"text": as_text, "json": as_json, "markdown": as_markdown}[output](reviews, against)
    if output == "text":
        click.echo(report)
    else:
        click.echo(report.encode())
    raise SystemExit(2 if is_refused else exit_code(reviews))


def _offline(root: Path, ref: str, cluster: str | None) -> "list[Review]":
    from gitops_ctl.diff.commits import against_commit
    from gitops_ctl.git.local import LocalRepo
    from gitops_ctl.git.tree import WorkingTree
    from gitops_ctl.load.working_tree import load_working_tree

    git = LocalRepo(root)
    commit = git.tree(ref) if ref != "HEAD" or git.has_commit() else None
    return against_commit(WorkingTree(root), commit, cluster) or _refuse(
        load_working_tree(root, cluster).diagnostics, root
    )


def _live(
    root: Path,
    cluster: str | None,
    kubeconfig: str | None,
    context: str | None,
    adopt: bool,
    namespace: str | None,
) -> "tuple[Review, bool]":
    """The review, and whether a quota or Pod Security would refuse any pod. A dry run shows neither."""
    import logging

    from gitops_ctl.cli.running import run
    from gitops_ctl.diff.review import review
    from gitops_ctl.git.local import LocalRepo
    from gitops_ctl.git.tree import WorkingTree
    from gitops_ctl.kube.connection import Address
    from gitops_ctl.report.diagnostics import show
    from gitops_ctl.sync.dry_run import dry_run
    from gitops_ctl.sync.namespace_plan import plan_namespace

    logging.getLogger("gitops_ctl.kube.client").setLevel(logging.ERROR)  # its warnings are in the review
    git, tree, address = LocalRepo(root), WorkingTree(root), Address(kubeconfig, context)
    if namespace:
        plan = run(plan_namespace(tree, cluster, address, adopt, namespace))
    else:
        plan = run(dry_run(tree, cluster, address, adopt, git.tree() if git.has_commit() else None))
    diagnostics = list(filter(plan.concerns, plan.snapshot.diagnostics))
    if any(each.severity == "error" and each.blocks_sync for each in diagnostics):
        _refuse(diagnostics, root)
    show(admission := list(filter(plan.concerns, plan.admission)), root)
    planned = review(
        plan.changes, snapshot=plan.snapshot, cluster=cluster, permissions=plan.permissions, notes=plan.notes
    )
    return planned, any(each.severity == "error" for each in admission)


def _refuse(diagnostics: list[Diagnostic], root: Path) -> NoReturn:
    from gitops_ctl.report.diagnostics import show, tally

    show(diagnostics, root)
    raise Fatal(f"nothing was compared: the working tree has {tally(diagnostics)}")
