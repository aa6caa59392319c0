"""An app's history as text."""

from collections.abc import Iterator, Sequence

import click

from gitops_ctl.api.app_status import Outcome
from gitops_ctl.report.text import inert
from gitops_ctl.status.history import AppCommit

_COLOURS: dict[str, str] = {
    Outcome.FAILED: "red",
    Outcome.STALLED: "red",
    Outcome.APPLIED: "green",
    Outcome.HEALTHY: "green",
}
_MOST_CHANGES = 10
_INDENT = " " * 11


def as_text(commits: Sequence[AppCommit]) -> str:
    with_sync = len({commit.sync for commit in commits}) > 1
    return "\n\n".join("\n".join(_lines(commit, with_sync)) for commit in commits)


def _lines(commit: AppCommit, with_sync: bool) -> Iterator[str]:
    colour = _COLOURS.get(commit.outcome, "yellow")
    app = f"{commit.sync}: {commit.app}" if with_sync else commit.app
    heading = [commit.time.replace("T", " ").replace("Z", " UTC"), commit.revision[:12], app]
    yield click.style(f"{inert(commit.outcome.lower()):<11}", fg=colour) + inert("  ".join(heading))
    if commit.author or commit.subject:
        yield _INDENT + inert(f"{commit.author}: {commit.subject}")
    if commit.message:
        yield _INDENT + click.style(inert(commit.message), fg=colour)
    changes = commit.changes[:_MOST_CHANGES]
    for each in changes:
        yield _INDENT + inert(
            f"  {each.action:<11}{each.object}" + (f": {each.detail}" if each.detail else "")
        )
    if (rest := sum(commit.counts.values()) - len(changes)) > 0:
        totals = ", ".join(f"{count:,} {action}" for action, count in sorted(commit.counts.items()))
        yield _INDENT + inert(f"  and {rest:,} more ({totals} in all)")
