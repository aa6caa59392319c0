"""A hold: the reason why an object is not deleted."""

from collections.abc import Iterable
from typing import NamedTuple

from gitops_ctl.model.builtin import VOLUME_CLAIM
from gitops_ctl.model.deletion import HoldCode
from gitops_ctl.model.identity import Key, Object

REWRITTEN = "it left in a rollback or a force-push, or in a commit whose history could not be fetched"
_MOST_NAMED = 3


class Hold(NamedTuple):
    reason: str
    code: HoldCode
    approvable: bool = True  # by `prune.allow`
    temporary: bool = False  # it ends by itself, when work that is under way finishes
    awaits: tuple[Key, ...] = ()  # the workloads whose progress may end it

    def joined(self, other: "Hold") -> "Hold":
        """Lasting reasons add up under the first one's code, and replace a temporary reason."""
        if self.temporary:
            return other
        if other.temporary or other.reason in self.reason:
            return self
        return self._replace(
            reason=f"{self.reason}; {other.reason}", approvable=self.approvable and other.approvable
        )


def some_of(objects: Iterable[Object]) -> str:
    """Names a few of the objects. Volumes come first, because whoever approves has to know of them."""
    keys = sorted(map(Key.of, objects), key=lambda key: (key.group_kind != VOLUME_CLAIM, key[1:]))
    return few_of(map(str, keys))


def few_of(names: Iterable[str]) -> str:
    listed = list(names)
    more = len(listed) - _MOST_NAMED
    return ", ".join(listed[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
