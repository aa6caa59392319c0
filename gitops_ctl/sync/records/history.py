"""A part's history, with new commits and changes added. Pure."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from gitops_ctl.api.app_status import MOST_CHANGES, MOST_COMMITS, HistoryEntry, ObjectChange, Outcome
from gitops_ctl.diff.visible import visible_fields
from gitops_ctl.model.builtin import SECRET
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Key

_LONGEST_TEXT = 200
_MOST_FIELDS = 3


class Changes:
    """What the sync has done to one part since its record was last worked out."""

    def __init__(self) -> None:
        self.actions: dict[Key, Action] = {}
        self.details: dict[Key, str] = {}  # of the first few

    def note(self, change: Change) -> None:
        if change.key not in self.actions:
            self.actions[change.key] = change.action
            if change.action is Action.CONFIGURED and len(self.details) < MOST_CHANGES:
                self.details[change.key] = _detail(change)

    def add(self, other: "Changes") -> None:
        self.actions |= other.actions
        self.details |= other.details

    def without(self, action: Action) -> "Changes":
        rest = Changes()
        rest.actions = {key: each for key, each in self.actions.items() if each is not action}
        rest.details = self.details
        return rest


def _detail(change: Change) -> str:
    """The fields, with no value but an image's. Readers of a record may not read a Secret, even its keys."""
    fields = [] if change.key.group_kind == SECRET else visible_fields(change)
    images = [each for each in fields if each.path[-1] == "image" and each.under("spec")]
    names = [
        *(f"image {each.after}" for each in images if isinstance(each.after, str)),
        *(each.name for each in fields if each not in images),
    ]
    rest = len(names) - _MOST_FIELDS
    return ", ".join([*names[:_MOST_FIELDS], *[f"{rest} more"] * (rest > 0)])[:_LONGEST_TEXT]


def with_commits(history: Sequence[HistoryEntry], new: Sequence[HistoryEntry]) -> list[HistoryEntry]:
    """`new` is newest first. Those that were taken up together with a later one were never applied alone."""
    if history and new and history[0].revision == new[0].revision:
        return list(history)
    overtaken = [replace(entry, outcome=Outcome.SUPERSEDED.value) for entry in new[1:]]
    return [*new[:1], *overtaken, *history][:MOST_COMMITS]


def with_changes(entry: HistoryEntry, changes: Changes) -> HistoryEntry:
    if not changes.actions:
        return entry
    listed, counts = list(entry.changes), Counter(entry.counts)
    known = {each.object for each in listed}
    for key, action in changes.actions.items():
        if not known or str(key) not in known:
            counts[action.value] += 1
            if len(listed) < MOST_CHANGES:
                listed.append(ObjectChange(str(key), action.value, changes.details.get(key, "")))
    return replace(entry, counts=dict(counts), changes=listed)
