"""The `gitops-ctl` command group, and how a command that cannot run ends."""

import gc
import os
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from gitops_ctl.model.diagnostics import Fatal, InvalidRepo

# Each command and its module, in the order that --help lists them.
_COMMANDS = {
    "init": "init",
    "validate": "validate",
    "schemas": "schemas",
    "render": "render",
    "diff": "diff",
    "set-image": "edit",
    "promote": "edit",
    "versions": "versions",
    "sync": "sync",
    "status": "status",
    "history": "history",
    "ui": "ui",
    "suspend": "suspend",
    "resume": "suspend",
    "install": "install",
    "uninstall": "install",
    "sandbox": "sandbox",
    "demo": "demo",
    "completion": "completion",
}


_SHORT_LIVED = ("validate", "render", "diff", "set-image", "promote", "versions")


class CannotRun(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(
            import_module(f"gitops_ctl.cli.{_COMMANDS[cmd_name]}"), cmd_name.replace("-", "_")
        )
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on it
        except (Fatal, InvalidRepo, OSError) as error:
            raise CannotRun(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "-C",
    "root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    metavar="DIR",
    help="Run as if started in DIR.",
)
@click.version_option(package_name="gitops-ctl")
@click.pass_context
def main(ctx: click.Context, root: Path) -> None:
    """Render short specs from Git into Kubernetes manifests, and keep a cluster equal to them."""
    # Objects are many small dicts with no cycles, which the collector would scan over and over, and at exit.
    # The commands that read a repo and then exit never collect at all.
    gc.set_threshold(0 if ctx.invoked_subcommand in _SHORT_LIVED else 200_000, 10, 10)
    ctx.call_on_close(gc.freeze)
    ctx.obj = root.resolve()
    if os.environ.get("NO_COLOR"):
        ctx.color = False
