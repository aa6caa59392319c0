"""Diagnostics for people, for programs, and as GitHub Actions annotations."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from unicodedata import east_asian_width

import click

from gitops_ctl.model.diagnostics import Diagnostic
from gitops_ctl.model.redaction import one_line
from gitops_ctl.model.wording import counted
from gitops_ctl.report.text import inert

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_IN_MESSAGE = str.maketrans({"%": "%25"})
_IN_PROPERTY = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A", ":": "%3A", ",": "%2C"})


def show(diagnostics: Iterable[Diagnostic], root: Path) -> None:
    """Prints to standard error, with paths that open from the current directory."""
    prefix = _prefix(root, Path.cwd())
    diagnostics = list(diagnostics)
    for diagnostic in diagnostics:
        click.echo(_as_text(diagnostic, prefix), err=True)
    annotate(diagnostics, root)


def annotate(diagnostics: Iterable[Diagnostic], root: Path) -> None:
    """Under GitHub Actions, marks the lines in the pull request. The runner reads standard error too."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    # The runner wants paths from the top of the checkout, wherever that is in the workspace.
    checkouts = (folder for folder in (root, *root.parents) if (folder / ".git").exists())
    prefix = _prefix(root, next(checkouts, Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()))
    for (file, line, column), message, hint, severity, *_ in diagnostics:
        place = f"file={(prefix + file).translate(_IN_PROPERTY)},line={line},col={column}"
        text = "%0A".join(one_line(part).translate(_IN_MESSAGE) for part in (message, hint) if part)
        print(f"::{'notice' if severity == 'note' else severity} {place}::{text}", file=sys.stderr)


def as_json(diagnostics: Iterable[Diagnostic]) -> list[dict[str, Any]]:
    return [
        {
            "file": each.position.file.encode(errors="replace").decode(),
            "line": each.position.line,
            "column": each.position.column,
            "severity": each.severity,
            "message": each.message,
            "hint": each.hint,
            **({"check": each.check} if each.check else {}),
        }
        for each in diagnostics
    ]


def tally(diagnostics: list[Diagnostic]) -> str:
    """Such as "2 errors, 1 warning"."""
    severities = [each.severity for each in diagnostics]
    return ", ".join(counted(severities.count(each), each) for each in _COLOURS if each in severities)


def _prefix(root: Path, start: Path) -> str:
    folder = root.relative_to(start) if root.is_relative_to(start) else root
    return "" if folder == Path() else f"{folder.as_posix()}/"


def _as_text(diagnostic: Diagnostic, prefix: str) -> str:
    position, message, hint, severity, source, *_ = diagnostic
    colour = _COLOURS[severity]
    place = click.style(f"{inert(prefix + str(position))}:", bold=True)
    check = click.style(f" [{diagnostic.check}]", dim=True) if diagnostic.check else ""
    lines = [f"{place} {click.style(f'{severity}:', fg=colour, bold=True)} {inert(message)}{check}"]
    if source.strip():
        source = source.replace("\t", " ")
        before = inert(source[: position.column - 1])
        indent = sum(2 if east_asian_width(character) in "WF" else 1 for character in before)
        lines.append(f"{position.line:>5} | {inert(source)}")
        lines.append(f"{'':>{max(5, len(str(position.line)))}} | {' ' * indent}{click.style('^', fg=colour)}")
    if hint:
        lines.append(f"  {click.style('hint:', fg='cyan')} {inert(hint)}")
    return "\n".join(lines) + "\n"
