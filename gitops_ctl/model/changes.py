"""What happened to an object, or would: the one record behind diffs, logs, Events and summaries."""

from dataclasses import dataclass
from enum import StrEnum

from gitops_ctl.model.deletion import HoldCode, how_to_approve
from gitops_ctl.model.identity import Key, Object


class Action(StrEnum):
    CREATED = "created"
    CONFIGURED = "configured"
    UNCHANGED = "unchanged"
    PRUNED = "pruned"
    ORPHANED = "orphaned"
    HELD = "held"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Change:
    key: Key
    action: Action
    before: Object | None = None  # may hold a Secret's values: mask before showing
    after: Object | None = None
    detail: str = ""  # why it is held, failed or orphaned; already masked
    approval: str = ""  # the `prune.allow` entry that would release a hold, if one can
    drift: bool = False  # the change undoes an edit made in the cluster
    adopted: bool = False
    replaced: bool = False  # deleted and created again, for an immutable field
    checked: bool = True  # false in a plan where the server could not dry-run it
    code: HoldCode | None = None  # of a held deletion

    def __str__(self) -> str:
        return f"{self.action} {self.key}{self.remarks}"

    @property
    def remarks(self) -> str:
        flags = {"drift": self.drift, "adopted": self.adopted, "replaced": self.replaced}
        text = "".join(f" ({flag})" for flag, is_set in flags.items() if is_set)
        text += f": {self.detail}" if self.detail else ""
        return text + how_to_approve(self.approval)
