"""`gitops-ctl suspend` and `gitops-ctl resume`."""

from pathlib import Path
from typing import Any

import click

from gitops_ctl.cli import options

_LONGEST_REASON = 500
_namespace = options.namespace("The object's namespace. With no object: all of the team's objects there.")
_target = click.argument("target", metavar="[KIND/NAMESPACE/NAME]", required=False)


@click.command()
@_target
@_namespace
@click.option("--reason", required=True, help="Why, for whoever finds it suspended.")
@options.sync_name
@options.cluster
@options.kubeconfig
@options.context
@click.pass_obj
def suspend(root: Path, /, reason: str, **given: Any) -> None:
    """Stop applies, drift repair and pruning, until `resume`.

    For the whole sync, a team's namespace, or one object and its descendants. It lasts across commits and
    restarts, and statuses go on being updated. Members of a team can suspend their own app's objects. Write
    a cluster-scoped object as KIND/NAME.
    """
    if not 0 < len(reason.strip()) <= _LONGEST_REASON or not reason.isprintable():
        raise click.BadParameter(
            f"give one line of up to {_LONGEST_REASON} characters", param_hint="--reason"
        )
    _set(root, reason.strip(), given)


@click.command()
@_target
@_namespace
@options.sync_name
@options.cluster
@options.kubeconfig
@options.context
@click.pass_obj
def resume(root: Path, /, **given: Any) -> None:
    """End a suspension.

    A daemon catches up at once: it applies the newest commit, and reverts what was changed by hand.
    """
    _set(root, None, given)


def _set(root: Path, reason: str | None, given: dict[str, Any]) -> None:
    options.log_in_early(given["kubeconfig"], given["context"])
    from gitops_ctl.cli.running import run
    from gitops_ctl.kube.connection import Address
    from gitops_ctl.report import logs
    from gitops_ctl.report.text import inert
    from gitops_ctl.status.choice import chosen_settings
    from gitops_ctl.status.suspension import set_suspension

    logs.start()
    address = Address(given["kubeconfig"], given["context"])
    settings = chosen_settings(root, given["name"], given["cluster"])
    click.echo(inert(run(set_suspension(address, settings, given["target"], given["namespace"], reason))))
