"""`gitops-ctl sync`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gitops_ctl.cli import options
from gitops_ctl.model.diagnostics import Fatal, InvalidRepo

if TYPE_CHECKING:
    from gitops_ctl.git.remote import CommitSource
    from gitops_ctl.sync.options import Options


class _Seconds(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        if math.isnan(seconds):  # which is in every range, and would never run out
            self.fail(f"{value} is not a number of seconds", param, ctx)
        return seconds


_SECONDS = _Seconds(min=0, min_open=True, max=86400 * 30)
_ONLY_WITH_ONCE = ("wait", "timeout")
_NOT_WITH_ONCE = ("interval", "listen")


def _address(ctx: click.Context, param: click.Parameter, value: str | None) -> tuple[str, int] | None:
    if value is None:
        return None
    host, colon, port = value.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise click.BadParameter("write it as HOST:PORT, such as 127.0.0.1:8080")
    return host.strip("[]"), int(port)


@click.command()
@click.option("--repo", metavar="URL", help="A path or any URL that git can fetch. Default: this checkout.")
@click.option("--ref", help="A branch, tag or commit id. Default: HEAD.")
@click.option(
    "--move-from", metavar="COMMIT", help="Move the sync from this commit to a repo with another history."
)
@click.option("--once", is_flag=True, help="Make one pass and exit: 1 if anything failed or is held.")
@click.option("--wait", is_flag=True, help="With --once: stay until everything is healthy.")
@click.option(
    "--timeout",
    type=_SECONDS,
    default=300,
    metavar="SECONDS",
    help="With --once: for dependencies, hooks and --wait. Default: 300.",
)
@click.option(
    "--interval", type=_SECONDS, default=10, metavar="SECONDS", help="Between polls of Git. Default: 10."
)
@click.option(
    "--listen", metavar="HOST:PORT", callback=_address, help="Serve /healthz, /readyz, /metrics and /hook."
)
@click.option("--adopt", is_flag=True, help="Take over objects that exist and have no owner.")
@click.option(
    "--cleanup-hook", metavar="CMD", help="Must exit 0 before a Website goes; gets it as JSON on stdin."
)
@click.option(
    "--cleanup-timeout", type=_SECONDS, default=60, metavar="SECONDS", help="For the hook. Default: 60."
)
@click.option(
    "--lease-seconds",
    type=click.IntRange(1, 3600),
    default=15,
    metavar="SECONDS",
    help="How long a silent leader keeps the lead. Default: 15.",
)
@click.option("--log-format", type=click.Choice(["text", "json"]), help="Format of the logs.")
@click.option("-v", "--verbose", is_flag=True, help="Log more.")
@options.cluster
@options.kubeconfig
@options.context
@options.output
@click.pass_context
def sync(ctx: click.Context, /, **given: Any) -> None:
    """Keep a cluster equal to a commit: as a daemon, or once."""
    for name in _NOT_WITH_ONCE if given["once"] else _ONLY_WITH_ONCE:
        if ctx.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(
                f"--{name} {'is for the daemon, not' if given['once'] else 'needs'} --once"
            )

    options.log_in_early(given["kubeconfig"], given["context"])
    from gitops_ctl.git.remote import open_source
    from gitops_ctl.load.sources.cache import cache_folder
    from gitops_ctl.report import logs
    from gitops_ctl.sync.cleanup.hook import CleanupHook
    from gitops_ctl.sync.options import Options

    once = given["once"]
    keep_in = None if once else cache_folder() / "git"  # for a restart while Git is down
    logs.start(given["log_format"] or ("plain" if once else given["output"]), verbose=given["verbose"])
    command = given["cleanup_hook"]  # an empty command comes from an unset variable, so it is refused
    hook = None if command is None else CleanupHook(command, given["cleanup_timeout"])
    with open_source(ctx.obj, given["repo"], given["ref"], keep_in) as source:
        how = Options(
            source.description,
            given["adopt"],
            hook,
            given["lease_seconds"],
            forever=not once,
            ref_given=given["ref"] is not None,
            move_from=given["move_from"],
        )
        if given["repo"] is None:
            _mention_uncommitted_changes(ctx.obj)
        if once:
            _once(ctx.obj, source, how, given)
        else:
            _daemon(source, how, given)


def _mention_uncommitted_changes(root: Path) -> None:
    import logging

    from gitops_ctl.git.local import LocalRepo

    checkout = LocalRepo(root)
    if checkout.has_commit() and checkout.is_dirty():
        logging.getLogger(__name__).warning("there are uncommitted changes; sync applies only commits")


def _once(root: Path, source: "CommitSource", how: "Options", given: dict[str, Any]) -> None:
    from gitops_ctl.cli.running import run
    from gitops_ctl.kube.connection import Address
    from gitops_ctl.report import diagnostics, summary
    from gitops_ctl.report.progress import progress
    from gitops_ctl.report.text import inert_json
    from gitops_ctl.sync.once import sync_once

    address = Address(given["kubeconfig"], given["context"])
    try:
        with progress() as show:
            outcome = run(
                sync_once(
                    source.latest(),
                    given["cluster"],
                    address,
                    how,
                    given["timeout"],
                    show,
                    wait=given["wait"],
                )
            )
    except InvalidRepo as invalid:
        diagnostics.show(invalid.diagnostics, root)
        raise Fatal("nothing was synced: the commit's gitops.yaml is invalid") from None
    if given["output"] == "json":
        click.echo(inert_json(summary.as_json(outcome)))
    else:
        diagnostics.show(outcome.diagnostics, root)
        click.echo(summary.as_text(outcome))
    if not outcome.succeeded:
        raise SystemExit(1)


def _daemon(source: "CommitSource", how: "Options", given: dict[str, Any]) -> None:
    from contextlib import AsyncExitStack, suppress

    from gitops_ctl.cli.running import Interrupted, run
    from gitops_ctl.daemon.daemon import Daemon
    from gitops_ctl.daemon.endpoints import listening
    from gitops_ctl.daemon.outbound import Outbound
    from gitops_ctl.kube.connection import Address, connect

    outbound = Outbound(given["repo"])

    async def serve() -> None:
        async with AsyncExitStack() as stack:
            stack.callback(source.close)  # ends a fetch that a thread is waiting for
            client = await stack.enter_async_context(connect(Address(given["kubeconfig"], given["context"])))
            daemon = Daemon(client, source, given["cluster"], given["interval"], how, outbound)
            if given["listen"]:
                await stack.enter_async_context(listening(daemon, *given["listen"]))
            await daemon.run()

    with suppress(Interrupted):
        run(serve())
