"""Checks that a team's Websites fit its quota."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from math import ceil
from typing import NamedTuple

from gitops_ctl.model.diagnostics import FieldPath, Problem
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.quantity import canonical, parse
from gitops_ctl.render.faults import SpecFault
from gitops_ctl.render.team_namespace import hard_limits

# A quota on one of these refuses every pod with a container that does not set it.
_MANDATORY = ("requests.cpu", "requests.memory", "limits.cpu", "limits.memory")


class Demand(NamedTuple):
    """What one site counts against a quota."""

    replicas: int
    surge: int  # further pods during a rollout
    pod: dict[str, int]  # by the quota's name for each resource, in thousandths
    unset: tuple[str, ...]  # of the mandatory ones


def demand(deployment: Object) -> Demand:
    spec = deployment["spec"]
    pod, replicas = spec["template"]["spec"], spec.get("replicas", 1)
    running: dict[str, int] = {"pods": 1000}
    starting: dict[str, int] = {}
    unset: set[str] = set()
    # Init containers run one at a time, beside the sidecars that came before them.
    for group in ("initContainers", "containers"):
        for container in pod.get(group, ()):
            alone = group == "initContainers" and container.get("restartPolicy") != "Always"
            needs = _needs(container)
            unset.update(name for name in _MANDATORY if name not in needs)
            for name, amount in needs.items():
                total = running.get(name, 0) + amount
                if alone:
                    starting[name] = max(starting.get(name, 0), total)
                else:
                    running[name] = total
    for name, amount in starting.items():
        running[name] = max(running.get(name, 0), amount)
    return Demand(replicas, _surge(spec.get("strategy") or {}, replicas), running, tuple(unset))


def _needs(container: Object) -> dict[str, int]:
    resources = container.get("resources", {})
    needs = {}
    for name, amount in resources.get("limits", {}).items():
        needs[f"limits.{name}"] = needs[f"requests.{name}"] = _thousandths(amount)  # the default request
    for name, amount in resources.get("requests", {}).items():
        needs[f"requests.{name}"] = _thousandths(amount)
    return needs


@lru_cache(maxsize=1024)
def _thousandths(amount: str) -> int:
    return ceil(parse(amount) * 1000)


def _surge(strategy: Object, replicas: int) -> int:
    if strategy.get("type") == "Recreate" or not replicas:
        return 0
    surge = (strategy.get("rollingUpdate") or {}).get("maxSurge", "25%")
    return min(replicas, surge if isinstance(surge, int) else ceil(int(surge[:-1]) * replicas / 100))


def faults(team: Object, sites: Sequence[tuple[Key, Key, Demand]], has_defaults: bool) -> Iterator[SpecFault]:
    """`sites` has each Website, the document it comes from, and its demand.

    `has_defaults` says that a LimitRange may fill in what a container leaves unset.
    """
    key = Key.of(team)
    for name, hard in hard_limits(team).items():
        resource = (
            "requests.ephemeral-storage" if name == "ephemeral-storage" else name.removeprefix("count/")
        )
        room, total, surge = _thousandths(hard), 0, 0
        for site, source, each in sites:
            amount = each.pod.get(resource, 0)
            total += amount * each.replicas
            surge = max(surge, amount * each.surge)
            if resource in each.unset and each.replicas and not has_defaults:
                message = f"{site} has a container without {name}, so the quota of {key} refuses its pods"
                problem = Problem(("spec",), message, f"set resources.{name}")
                yield SpecFault(source, problem, blocks_sync=False, other=key)
        if total + surge <= room:
            continue
        fits = total <= room
        site, source, _ = max(
            sites, key=lambda s: (s[2].pod.get(resource, 0) * (s[2].surge if fits else s[2].replicas), s[0])
        )
        if fits:
            message = f"a rollout of {site} needs {_shown(total + surge, hard)} of {name} in all"
            hint = "raise the quota, or the rollout may stall"
        else:
            message = f"the sites in {key.name} need {_shown(total, hard)} of {name}"
            hint = f"raise the quota, or run fewer or smaller pods; {site} takes the most"
        problem = Problem(_field(name), f"{message}, but the quota is {hard}", hint)
        yield SpecFault(key, problem, "warning" if fits else "error", blocks_sync=False, other=source)


def _field(name: str) -> FieldPath:
    own = name in ("requests.cpu", "requests.memory")
    return ("spec", name.removeprefix("requests.")) if own else ("spec", "quota", name)


def _shown(thousandths: int, like: str) -> str:
    """The amount, in binary units if the quota is."""
    kibibytes = Fraction(thousandths, 1024_000)
    return canonical(f"{ceil(kibibytes)}Ki" if like.endswith("i") else f"{thousandths}m")
