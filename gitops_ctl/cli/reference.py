"""The reference page of every command, from the commands themselves."""

import inspect
from collections.abc import Iterator

import click

from gitops_ctl.cli.main import main

_INTRODUCTION = """\
# Commands

<!-- Generated: python -m gitops_ctl.cli.reference > docs/commands.md -->

Results go to standard output; progress and logs go to standard error. `NO_COLOR` is honoured. A command that
writes to a cluster first names its context and server.

Every command exits 2 when it cannot run at all: a wrong option, an unreachable cluster or repo, a missing
permission. Exit 0 and 1 mean:

| command | 0 | 1 |
|---|---|---|"""

_EXITS = {
    "init": ("the files are there", ""),
    "validate": ("valid, perhaps with warnings", "a spec or the settings are invalid"),
    "schemas": ("saved", "the cluster has no CRD for a kind in use"),
    "render": ("written, or up to date", "a spec is invalid; with `--check`, `rendered/` is stale"),
    "diff": ("nothing differs", "something differs (an invalid spec is 2)"),
    "set-image": ("edited and rendered, or already so", ""),
    "promote": ("edited and rendered, or already so", ""),
    "versions": ("printed", ""),
    "sync": ("all is applied; or the daemon was stopped", "with `--once`, something failed or is held"),
    "status": ("all is ready; or `--watch` was stopped", "something is not ready, or the sync is suspended"),
    "history": ("it is shown", ""),
    "ui": ("it was stopped", ""),
    "suspend": ("it is suspended", ""),
    "resume": ("it is not suspended", ""),
    "install": ("printed, or applied", ""),
    "uninstall": ("removed, or not there", ""),
    "sandbox": ("it is up, or down", ""),
    "demo": ("every check passed", "a step went wrong, or it was interrupted"),
    "completion": ("printed", ""),
}


def reference() -> str:
    root = click.Context(main, info_name="gitops-ctl")
    exits = [
        f"| [`{name}`](#gitops-ctl-{name}) | {' | '.join(_EXITS[name])} |"
        for name in main.list_commands(root)
    ]
    return "\n".join([_INTRODUCTION, *exits, *_section(root)]) + "\n"


def _section(ctx: click.Context) -> Iterator[str]:
    command = ctx.command
    usage = " ".join([ctx.command_path, *command.collect_usage_pieces(ctx)])
    yield f"\n## {ctx.command_path}\n\n```\n{usage}\n```"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        yield f"\n```{paragraph[1:]}\n```" if paragraph.startswith("\b") else f"\n{paragraph}"
    options = [each for each in command.params if isinstance(each, click.Option)]
    if records := [record for each in options if (record := each.get_help_record(ctx))]:
        yield "\n| option | meaning |\n|---|---|"
        for names, meaning in records:
            yield (
                "| "
                + " | ".join(cell.replace("|", "\\|") for cell in (f"`{names}`", " ".join(meaning.split())))
                + " |"
            )
    if isinstance(command, click.Group):
        for name in command.list_commands(ctx):
            if below := command.get_command(ctx, name):
                yield from _section(click.Context(below, ctx, name))


if __name__ == "__main__":
    print(reference(), end="")
