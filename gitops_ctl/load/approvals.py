"""A deletion cannot be approved before the commit that makes it."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain

from gitops_ctl.config.settings import Settings
from gitops_ctl.model.deletion import approves
from gitops_ctl.model.diagnostics import Diagnostic, Problem
from gitops_ctl.model.identity import Key


def without_early_approvals(
    settings: Settings, *declared: Collection[Key]
) -> tuple[Settings, list[Diagnostic]]:
    kept, diagnostics = [], []
    for index, entry in enumerate(settings.allow):
        # Most keys are ruled out by one literal part, at a tenth of the cost of matching them.
        literal = next((part for part in entry.split("/")[:0:-1] if "*" not in part), None)
        keys = [key for key in chain(*declared) if literal is None or literal in key]
        if matches := [key for key in keys if approves(entry, key)]:
            example = min(matches, key=lambda key: (bool(key.namespace), key))
            message = f"`{entry}` approves deleting {example}, which is still declared"
            hint = "approve a deletion in the commit that removes the object, or later"
            diagnostics.append(settings.diagnostic(Problem(settings.approval_path(index), message, hint)))
        else:
            kept.append(entry)
    return replace(settings, allow=tuple(kept)) if diagnostics else settings, diagnostics
