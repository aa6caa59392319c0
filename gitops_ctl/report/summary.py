"""The outcome of `sync --once`, as text or JSON."""

from typing import Any

import click

from gitops_ctl.model.changes import Action
from gitops_ctl.report import diagnostics
from gitops_ctl.report.text import inert
from gitops_ctl.sync.reporting.summary import Summary

_COLOURS = {
    Action.CREATED: "green",
    Action.CONFIGURED: "cyan",
    Action.PRUNED: "magenta",
    Action.ORPHANED: "yellow",
    Action.HELD: "yellow",
    Action.FAILED: "red",
}


def as_text(summary: Summary) -> str:
    """What needs a person comes last, next to the totals."""
    order = list(_COLOURS)
    shown = sorted(
        (each for each in summary.changes if each.action in order), key=lambda each: order.index(each.action)
    )
    lines = [
        click.style(each.action.ljust(11), _COLOURS[each.action]) + inert(f"{each.key}{each.remarks}")
        for each in shown
    ]
    counts = [
        f"{count} {action}"
        for action, count in summary.counts.items()
        if count or action is not Action.ORPHANED
    ]
    return "\n".join([*lines, f"{summary.name} at {summary.revision[:12]}: {', '.join(counts)}"])


def as_json(summary: Summary) -> dict[str, Any]:
    changes = [
        {
            "object": str(each.key),
            "action": each.action,
            **{
                name: value
                for name in ("detail", "approval", "drift", "adopted", "replaced")
                if (value := getattr(each, name))
            },
        }
        for each in summary.changes
        if each.action is not Action.UNCHANGED
    ]
    return {
        "name": summary.name,
        "revision": summary.revision,
        "counts": summary.counts,
        "changes": changes,
        "diagnostics": diagnostics.as_json(summary.diagnostics),
    }
