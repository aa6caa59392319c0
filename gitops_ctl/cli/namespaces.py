"""The -n option of the commands that a member of a team may run."""

import re
from collections.abc import Callable
from typing import Any

import click


def namespace_option(description: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option("-n", "--namespace", metavar="NAME", callback=_checked, help=description)


def _checked(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    """An empty one, as from an unset variable, must not stand for the whole cluster."""
    if value is not None and not re.fullmatch("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", value):
        raise click.BadParameter("a namespace has up to 63 lower-case letters, digits and dashes")
    return value
