"""A deletion cannot be approved before the commit that makes it."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain

from gitops_ctl.config.settings import Settings
from gitops_ctl.model.deletion import Approvals
from gitops_ctl.model.diagnostics import Diagnostic, Problem
from gitops_ctl.model.identity import Key


def without_early_approvals(
    settings: Settings, *declared: Collection[Key]
) -> tuple[Settings, list[Diagnostic]]:
    if not settings.allow:
        return settings, []
    covered = Approvals(settings.allow).covered(list(chain(*declared)))
    kept, diagnostics = [], []
    for index, entry in enumerate(settings.allow):
        if matches := covered.get(entry):
            example = min(matches, key=lambda key: (bool(key.namespace), key))
            message = f"`{entry}` approves deleting {example}, which is still declared"
            hint = "approve a deletion in the commit that removes the object, or later"
            diagnostics.append(settings.diagnostic(Problem(settings.approval_path(index), message, hint)))
        else:
            kept.append(entry)
    return replace(settings, allow=tuple(kept)) if diagnostics else settings, diagnostics
