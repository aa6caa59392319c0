"""What a ReleaseBinding refers to, and the Website that it yields."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from gitops_ctl.api.kinds import BINDING, PROFILE, RELEASE, TARGET
from gitops_ctl.api.website import KIND as WEBSITE
from gitops_ctl.model.diagnostics import Problem, SpecError
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.nested import dig
from gitops_ctl.render import references
from gitops_ctl.render.child import child
from gitops_ctl.render.faults import SpecFault
from gitops_ctl.render.patches import patched
from gitops_ctl.render.release import template_fault
from gitops_ctl.render.renderer import Pass, Rendered, Renderer, no_named_children
from gitops_ctl.render.target import destination, invited_by_repo, name_suffix, overridden


def release_key(holder: Object) -> Key:
    """The Release of a ReleaseBinding or a Profile."""
    return RELEASE.key(holder["metadata"]["namespace"], holder["spec"]["releaseRef"]["name"])


def target_key(binding: Object) -> Key:
    return TARGET.key(binding["metadata"]["namespace"], binding["spec"]["targetRef"]["name"])


def website_key(release: Object, target: Object) -> Key:
    return WEBSITE.group_kind.key(destination(target), release["spec"]["uniqueName"] + name_suffix(target))


def website(release: Object, target: Object) -> Object:
    """The checked Website. A SpecError's path is in the Target, the only thing that can make it invalid."""
    key = website_key(release, target)

    def check(spec: Object) -> tuple[Object, list[Problem]]:
        return WEBSITE.check(child(key, version=WEBSITE.version, spec=spec))

    def invalid(problem: Problem) -> Problem:
        return problem._replace(message=f"{key} would be invalid: {problem.message}")

    def validate(spec: Object) -> Problem | None:
        return next(map(invalid, check(spec)[1]), None)

    # Checked before the patch too, so that a `test` sees the same text in Git and in a cluster.
    site, problems = check(release["spec"]["template"])
    if problems:
        at = ("spec", "nameSuffix") if problems[0].path == ("metadata", "name") else ("spec",)
        raise SpecError(invalid(problems[0])._replace(path=at))
    if overrides := (target.get("spec") or {}).get("overrides"):
        site, problems = check(overridden(site["spec"], overrides))
        if problems:
            path = problems[0].path[1:]
            inside = path if dig(overrides, *path) is not None else ()
            raise SpecError(invalid(problems[0])._replace(path=("spec", "overrides", *inside)))
    if operations := (target.get("spec") or {}).get("patch"):
        site, _ = check(patched(site["spec"], operations, ("spec", "patch"), validate))
    return site


class _BoundSite(NamedTuple):
    source: Key  # the declared ReleaseBinding or Profile
    release: Key
    target: Key
    body: Object


def _expand(run: Pass) -> Iterator[Rendered]:
    """One Website for all the bindings that lead to its name."""
    bound = _bound_sites(run)
    for key, sites in bound.items():
        first, *others = sorted(sites, key=lambda site: (site.source, site.release, site.target))
        for other in others:
            if other.body["spec"] != first.body["spec"]:
                run.faults += references.disagreement(key, first.source, other.source)
        sources = tuple(dict.fromkeys(site.source for site in (first, *others)))
        yield Rendered(sources, {key: first.body}, partial(_blame, run, first))
    unbound = run.specs[RELEASE].keys() - {site.release for each in bound.values() for site in each}
    run.faults += filter(None, (template_fault(run, release) for release in sorted(unbound)))


def _bound_sites(run: Pass) -> dict[Key, list[_BoundSite]]:
    releases = run.specs[RELEASE]
    targets = {key: each for key, each in run.specs[TARGET].items() if invited_by_repo(run, each)}
    named = [(key, release_key(profile)) for key, profile in run.specs[PROFILE].items()]
    bound: dict[Key, list[_BoundSite]] = defaultdict(list)
    for key, binding in run.specs[BINDING].items():
        release, target = release_key(binding), target_key(binding)
        if key in run.documents:
            named += ((key, release), (key, target))
        if release in releases and target in targets:
            site = run.memo.call((release, target), _website_or_problem, releases[release], targets[target])
            if isinstance(site, Problem):
                run.faults.append(SpecFault(target, site, other=release))
            else:
                bound[Key.of(site)].append(_BoundSite(run.sources(key)[0], release, target, site))
    run.faults += references.dangling(named, run.documents)
    return bound


def _website_or_problem(release: Object, target: Object) -> Object | Problem:
    try:
        return website(release, target)
    except SpecError as error:
        return error.problem


def _blame(run: Pass, site: _BoundSite, problem: Problem) -> SpecFault:
    """A bound Website's problem is the Release's fault if its template also fails without the Target."""
    field = "patch" if run.specs[TARGET][site.target]["spec"].get("patch") else "overrides"
    return template_fault(run, site.release) or SpecFault(
        site.target, problem._replace(path=("spec", field)), other=site.release
    )


RENDERER = Renderer(_expand, no_named_children, no_named_children)
