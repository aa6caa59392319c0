"""The outcome of one pass: one change for each object, whatever steps it took."""

from collections import Counter
from dataclasses import dataclass, replace

from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.diagnostics import Diagnostic
from gitops_ctl.model.identity import Key


class Tally:
    def __init__(self) -> None:
        self.changes: dict[Key, Change] = {}

    def note(self, change: Change) -> None:
        """Failures and holds are left out: only those that last to the end count."""
        earlier = self.changes.get(change.key)
        if change.action in (Action.FAILED, Action.HELD) or (earlier and change.action is Action.UNCHANGED):
            return
        if earlier and earlier.action in (Action.CREATED, Action.CONFIGURED) and change.after:
            change = replace(earlier, after=change.after)
        elif earlier and earlier.action is Action.PRUNED and change.action is Action.CREATED:
            change = replace(change, action=Action.CONFIGURED, before=earlier.before, replaced=True)
        self.changes[change.key] = change

    def closed_with(self, problems: list[Change]) -> list[Change]:
        """Of two problems with one object, the first counts."""
        changes = self.changes | {change.key: change for change in reversed(problems)}
        return [changes[key] for key in sorted(changes)]


@dataclass(frozen=True)
class Summary:
    name: str
    revision: str
    changes: list[Change]
    diagnostics: list[Diagnostic]

    @property
    def counts(self) -> dict[Action, int]:
        counts = Counter(change.action for change in self.changes)
        counts[Action.FAILED] += sum(each.severity == "error" for each in self.diagnostics)
        return {action: counts[action] for action in Action}

    @property
    def succeeded(self) -> bool:
        return not (self.counts[Action.FAILED] or self.counts[Action.HELD])
