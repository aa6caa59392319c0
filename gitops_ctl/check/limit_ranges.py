"""What a namespace's LimitRanges fill in, and what they refuse. Amounts are in thousandths."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gitops_ctl.check.workloads import items, thousandths
from gitops_ctl.model.diagnostics import Problem
from gitops_ctl.model.identity import Key, Object

Amounts = dict[str, int]
"""By a quota's name for each resource, such as `requests.cpu`."""


class _Bound(NamedTuple):
    source: Key
    type: str
    side: str  # min, max or maxLimitRequestRatio
    resource: str
    written: str | float


def stated(resources: Object) -> Amounts:
    """A container's or claim's own requests and limits. A limit with no request is its request too."""
    amounts = {}
    for name, amount in resources.get("limits", {}).items():
        amounts[f"limits.{name}"] = amounts[f"requests.{name}"] = thousandths(amount)
    for name, amount in resources.get("requests", {}).items():
        amounts[f"requests.{name}"] = thousandths(amount)
    return amounts


class LimitRanges:
    def __init__(self, ranges: Mapping[Key, Object]) -> None:
        self.defaults: Amounts = {}  # for a container
        self._bounds: list[_Bound] = []
        for key, each in ranges.items():
            for _, item in items(each, "spec", "limits"):
                self._bounds += (
                    _Bound(key, item.get("type", ""), side, *entry)
                    for side in ("min", "max", "maxLimitRequestRatio")
                    for entry in item.get(side, {}).items()
                )
                if item.get("type") == "Container":
                    limits = item.get("max", {}) | item.get("default", {})
                    requests = item.get("min", {}) | limits | item.get("defaultRequest", {})
                    self.defaults = stated({"limits": limits, "requests": requests}) | self.defaults

    def container_problems(self, own: Amounts) -> Iterator[Problem]:
        """Paths are in the container's `resources`."""
        for name, limit in self.defaults.items():
            side, _, resource = name.partition(".")
            if side == "limits" and name not in own and own.get(f"requests.{resource}", 0) > limit:
                message = f"the {resource} request is above the limit that a LimitRange gives by default"
                yield Problem(("requests", resource), message, f"set {name} too", check="quota")
        yield from self.problems("Container", self.defaults | own)

    def problems(self, kind: str, amounts: Amounts) -> Iterator[Problem]:
        """The bounds that a Container, Pod or PersistentVolumeClaim breaks. Paths are in its `resources`."""
        for source, bounded, side, resource, written in self._bounds:
            if bounded != kind:
                continue
            bound = thousandths(written)
            request, limit = (amounts.get(f"{each}.{resource}", 0) for each in ("requests", "limits"))
            if side == "min" and request < bound:
                at, words = "requests", f"at least {written}"
            elif side == "max" and max(request, limit) > bound:
                at, words = "limits" if limit > bound else "requests", f"at most {written}"
            elif side == "maxLimitRequestRatio" and limit * 1000 > request * bound:
                at, words = "limits", f"a limit of at most {written} times the request"
            else:
                continue
            yield Problem((at, resource), f"{source} allows a {kind} {words} of {resource}", check="quota")
