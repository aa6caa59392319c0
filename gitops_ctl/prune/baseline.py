"""What a sync had before a commit, against which the commit's deletions are measured."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from gitops_ctl.model.deletion import HoldCode
from gitops_ctl.model.identity import Object


class Baseline(NamedTuple):
    sizes: Mapping[str, int] | None  # the number of declared objects in each app; None if not recorded
    holds: Mapping[str, HoldCode] = {}  # by the name of the object

    @classmethod
    def stored_in(cls, status: Object) -> "Baseline":
        """Reads a GitSync's status, also one that version 0.1 wrote."""
        holds = {each["object"]: _code(each) for each in status.get("held", ())}
        if "inventory" in status:
            return cls({app: size["objects"] for app, size in status["inventory"].items()}, holds)
        # Version 0.1 had no apps, and counted the declared objects apart from the held and failed deletions.
        counts = status.get("counts", {})
        return cls({"": sum(counts.values())} if counts.get("declared") else None, holds)

    def staying(self, present: Counter[str], removed: Counter[str]) -> Counter[str]:
        """By app, how many of the objects that are `present` after a commit were there before it."""
        if self.sizes is None or not present:
            return present
        if self.sizes.keys() == {""}:
            return present if self.sizes[""] > removed.total() else Counter()
        return Counter(self.sizes) - removed


def _code(hold: Object) -> HoldCode:
    if "code" in hold:
        return next((code for code in HoldCode if code == hold["code"]), HoldCode.UNKNOWN)
    # Version 0.1 stored no code. Only a mass deletion outlasts a pass, and its reason had these words.
    return HoldCode.MASS_DELETION if "this would delete" in hold.get("reason", "") else HoldCode.UNKNOWN
