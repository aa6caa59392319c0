"""The steps of a Profile's rollout, as its spec gives them."""

import re
from collections import defaultdict
from collections.abc import Iterable

from gitops_ctl.model.identity import Key, Object
from gitops_ctl.render.profile import step_by_target

_UNITS = {"h": 3600, "m": 60, "s": 1}


def steps(profile: Object, targets: Iterable[Object]) -> list[list[Key]]:
    """The matching Targets of each step that has any. Without `rollout` they are all in one step."""
    by_step: dict[int, list[Key]] = defaultdict(list)
    for target, index in step_by_target(profile, targets).items():
        by_step[index].append(target)
    return [sorted(by_step[index]) for index in sorted(by_step)]


def soak_seconds(profile: Object) -> int:
    soak = profile["spec"].get("rollout", {}).get("soak", "")
    return sum(int(number) * _UNITS[unit] for number, unit in re.findall("([0-9]+)(.)", soak))
