"""Deleting too much at once looks like a mistake, in one app or across the repo."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set

from gitops_ctl.model.deletion import is_namespace
from gitops_ctl.model.identity import Key

MOST_NAMESPACES = 3
MOST_OBJECTS = 10
MOST_WORKLOADS = 2
HELD_BEFORE = "this would delete what was held as too much at once"
FOR_NO_TEAM = "this would delete its `forEachTeam` app from every team"


def mass_deletions(
    leaving: Mapping[Key, str], staying: Counter[str], held_before: Set[str]
) -> dict[str, str]:
    """The apps whose deletions are held, each with the reason.

    `leaving` gives each object's app. `staying` counts, by app, the objects that were there before the commit
    and remain. The apps in `held_before` have a mass deletion that still waits for its approval.
    """
    by_app: dict[str, list[Key]] = defaultdict(list)
    for key, app in leaving.items():
        by_app[app].append(key)
    if not staying.total():
        return dict.fromkeys(by_app, "this would delete everything the sync owns")

    # An object with no app was last applied by version 0.1, and is measured against the whole repo.
    reasons = {
        app: reason
        for app, keys in by_app.items()
        if (reason := _excess(keys, len(keys) + (staying[app] if app else staying.total())))
    }
    # One app's mass deletion holds no other app's removal, however large a part of the repo it is.
    fresh = by_app.keys() - held_before
    fresh.discard(max(sorted(fresh & reasons.keys()), key=lambda app: len(by_app[app]), default=None))
    rest = [key for app in fresh for key in by_app[app]]
    if reason := _excess(rest, len(leaving) + staying.total()):
        reasons = dict.fromkeys(fresh, reason) | reasons
    return dict.fromkeys(by_app.keys() & held_before, HELD_BEFORE) | reasons


def too_many_workloads(stopping: int, total: int) -> str | None:
    if stopping > MOST_WORKLOADS and stopping * 2 > total:
        return f"this would delete {stopping} of {max(total, stopping)} workloads"
    return None


def _excess(leaving: Sequence[Key], total: int) -> str | None:
    if (namespaces := sum(map(is_namespace, leaving))) > MOST_NAMESPACES:
        return f"this would delete {namespaces} namespaces at once"
    if len(leaving) > MOST_OBJECTS and len(leaving) * 4 > total:
        return f"this would delete {len(leaving)} of {total} declared objects"
    return None
