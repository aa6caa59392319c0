"""What a reviewer must not miss, as data that each format words in its own way."""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from gitops_ctl.model.deletion import how_to_approve


class Topic(Enum):
    """In the order that a report leads with them."""

    FAILED = "Would fail"
    PERMISSIONS = "Run `install` again before the merge"
    DELETED = "Deleted"
    HELD = "Deletion held"
    MAY_BE_HELD = "Deletion may be held"
    IMMUTABLE = "Immutable fields"
    APPROVAL = "New deletion approvals"
    SETTINGS = "Settings"
    ACCESS = "Access"
    ADOPTED = "Adopted"
    ORPHANED = "Orphaned: left running, no longer managed"
    ORDER = "Order"
    ROLLS = "Pods roll"

    @property
    def is_grave(self) -> bool:
        """Whether a revert may not undo it, or the sync will not succeed."""
        return self in (Topic.FAILED, Topic.PERMISSIONS, Topic.DELETED, Topic.IMMUTABLE)


class Phrase(NamedTuple):
    """A message with a {} for each piece of users' text, so that each format can quote that text."""

    template: str = ""
    values: tuple[object, ...] = ()

    def worded(self, quote: Callable[[str], str] = str) -> str:
        return self.template.format(*(quote(str(value)) for value in self.values))


def phrase(template: str, *values: object) -> Phrase:
    return Phrase(template, values)


class Finding(NamedTuple):
    topic: Topic
    subject: str  # an object, a file, or a `prune.allow` entry
    phrase: Phrase = Phrase()
    approval: str = ""

    def worded(self, quote: Callable[[str], str] = str) -> str:
        text = quote(self.subject)
        if self.phrase.template:
            text += f": {self.phrase.worded(quote)}"
        if self.approval:
            text += how_to_approve(quote(self.approval))
        return text
