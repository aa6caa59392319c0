"""Faults between documents: a reference to nothing, or a name, selector or address that two claim."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

from gitops_ctl.api.hints import did_you_mean
from gitops_ctl.model.diagnostics import Problem
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.render.faults import SpecFault

# Guessing is slow, and one lost file can leave hundreds of references dangling among hundreds of names.
_MOST_GUESSES = 10
_MOST_CANDIDATES = 1000


def dangling(references: Iterable[tuple[Key, Key]], declared: Collection[Key]) -> Iterator[SpecFault]:
    """`references` pairs each binding or Profile with a Release or Target that it names."""
    guesses: dict[Key, str] = {}
    for source, missing in sorted(pair for pair in references if pair[1] not in declared):
        if missing not in guesses and len(guesses) < _MOST_GUESSES:
            names = (key.name for key in declared if key.collection == missing.collection)
            guesses[missing] = did_you_mean(missing.name, islice(names, _MOST_CANDIDATES))
        problem = Problem(
            ("spec", f"{missing.kind.lower()}Ref", "name"),
            f"{missing.kind} `{missing.name}` is not declared in namespace {missing.namespace}",
            guesses.get(missing) or f"declare it, or remove this {source.kind}",
        )
        yield SpecFault(source, problem, blocks_sync=False)


def disagreement(site: Key, first: Key, second: Key) -> list[SpecFault]:
    """Two declared bindings or Profiles want different things of one Website."""
    if first == second:
        message = f"its Targets disagree about {site}"
        problem = Problem(
            ("spec", "targetSelector"), message, "give each its own `nameSuffix` or `namespace`"
        )
        return [SpecFault(first, problem, blocks_sync=False)]
    hint = "bind one Release there, or give the Targets different `nameSuffix`es"
    return [
        SpecFault(
            key,
            Problem(("spec", "releaseRef", "name"), f"disagrees with {other} about {site}", hint),
            blocks_sync=False,
            other=other,
        )
        for key, other in ((first, second), (second, first))
    ]


def collision(made: Key, first: Key, second: Key) -> list[SpecFault]:
    """Two declared documents make one object."""
    hint = "remove or rename one of them"
    return [
        SpecFault(
            key, Problem(("metadata", "name"), f"{key} and {other} both make {made}", hint), other=other
        )
        for key, other in ((first, second), (second, first))
    ]


def shared_selectors(
    sites: Mapping[Key, Object], sources: Mapping[Key, tuple[Key, ...]]
) -> Iterator[SpecFault]:
    """Sites that select the same pods, so that each one's Service also sends requests to the other."""
    first: dict[object, Key] = {}
    for key in sorted(key for key, site in sites.items() if "selector" in site["spec"]):
        other = first.setdefault((key.namespace, frozenset(sites[key]["spec"]["selector"].items())), key)
        if other != key:
            message = f"{key} and {other} have the same selector, so their Services mix their pods"
            hint = "keep `selector` only on the site that was adopted"
            yield _site_warning(key, other, Problem(("spec", "selector"), message, hint), sources)


def shared_addresses(
    sites: Mapping[Key, Object], sources: Mapping[Key, tuple[Key, ...]]
) -> Iterator[SpecFault]:
    """Sites exposed at one address, as when a Release with `expose` runs on several Targets."""
    first: dict[object, Key] = {}
    for key in sorted(key for key, site in sites.items() if "expose" in site["spec"]):
        expose = sites[key]["spec"]["expose"]
        address = expose["host"] + expose.get("path", "").rstrip("/")
        gateway = expose.get("gateway")
        if gateway and "/" not in gateway:
            gateway = f"{key.namespace}/{gateway}"
        other = first.setdefault((address, gateway, expose.get("ingressClass")), key)
        if other != key:
            message = f"{key} and {other} are both exposed at {address}, so either may get its requests"
            hint = "give each its own host; a Target does so with `overrides: {expose: {host: ...}}`"
            yield _site_warning(key, other, Problem(("spec", "expose", "host"), message, hint), sources)


def _site_warning(
    site: Key, other: Key, problem: Problem, sources: Mapping[Key, tuple[Key, ...]]
) -> SpecFault:
    """A warning about two sites, put on the declared documents that they come from."""
    source, second = (sources.get(each, (each,))[0] for each in (site, other))
    return SpecFault(source, problem, "warning", blocks_sync=False, other=second)
