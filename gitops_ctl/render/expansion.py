"""Expanding all of a repo's documents, level by level, as the controllers of a cluster would."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gitops_ctl.api.kinds import BINDING, KINDS, PROFILE, RELEASE, TARGET, TEAM_NAMESPACE, WEBSITE
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.diagnostics import Problem, SpecError
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.render import (
    pod,
    profile,
    quota,
    references,
    release_binding,
    target,
    team_namespace,
    website,
)
from gitops_ctl.render.child import child
from gitops_ctl.render.findings import SpecFault
from gitops_ctl.render.memo import Memo


@dataclass(frozen=True, slots=True)
class Expansion:
    objects: dict[Key, Object] = field(default_factory=dict)  # built-in children, and the plain manifests
    # At every level, with the declared documents it comes from: for a bound site, its bindings and Profiles.
    produced: dict[Key, tuple[Key, ...]] = field(default_factory=dict)
    sites: dict[Key, Object] = field(default_factory=dict)  # declared or produced
    findings: list[SpecFault] = field(default_factory=list)


def child_keys(key: Key) -> list[Key]:
    """The children that follow from a spec's name alone, even if the spec is invalid."""
    if key.group_kind == TEAM_NAMESPACE:
        return team_namespace.child_keys(key)
    return website.child_keys(key) if key.group_kind == WEBSITE else []


class Expander:
    """Renders again only what follows from a document that is not the same object as in the last call."""

    def __init__(self) -> None:
        self._memo = Memo()
        self._sites: dict[Key, _Site] = {}

    def expand(self, documents: Mapping[Key, Object], contents: Mapping[Key, str]) -> Expansion:
        run = _Run(documents, contents, self._memo, self._sites)
        run.teams()
        run.websites()
        run.bindings()
        run.quotas()
        run.result.findings.extend(references.shared_selectors(run.result.sites, run.result.produced))
        self._memo.forget_unused()
        self._sites = run.sites
        run.result.findings[:] = dict.fromkeys(run.result.findings)
        return run.result


class _Site(NamedTuple):
    """A rendered Website, or why it cannot be rendered."""

    site: Object
    keys: list[Key]
    children: list[Object]
    read: dict[Key, str | None]  # the contents it was rendered with
    demand: quota.Demand | None = None
    problem: Problem | None = None


def _render_site(key: Key, site: Object, contents: Mapping[Key, str]) -> _Site:
    try:
        children = website.children(site, contents)
    except SpecError as error:
        return _Site(site, website.child_keys(key), [], {}, problem=error.problem)
    read = {each: contents.get(each) for each in pod.reads(children[0])}
    return _Site(site, website.child_keys(key), children, read, quota.demand(children[0]))


def _bound_site(release: Object, place: Object) -> Object | Problem:
    try:
        return release_binding.website(release, place)
    except SpecError as error:
        return error.problem


def _profile_bindings(owner: Object, places: tuple[Object, ...]) -> dict[Key, Key]:
    """The key of each of a Profile's bindings, with that of its Target."""
    bindings = (profile.binding(owner, place) for place in places if profile.matches(owner, place))
    return {Key.of(each): release_binding.target_key(each) for each in bindings}


def _template_problem(release: Object) -> Problem | None:
    spec = release["spec"]
    key = WEBSITE.key(release["metadata"]["namespace"], spec["uniqueName"])
    problem = _render_site(key, child(key, spec=spec["template"]), {}).problem
    return problem and problem._replace(path=("spec", "template", *problem.path[1:]))


class _Run:
    """One expansion."""

    def __init__(
        self, documents: Mapping[Key, Object], contents: Mapping[Key, str], memo: Memo, last: dict[Key, _Site]
    ) -> None:
        self.documents, self.contents, self.memo, self.last = documents, contents, memo, last
        self.result = Expansion()
        self.sites: dict[Key, _Site] = {}
        self.demands: dict[str, list[tuple[Key, Key, quota.Demand]]] = defaultdict(list)
        self.specs: dict[tuple[str, ...], dict[Key, Object]] = {kind: {} for kind in KINDS}
        for key, document in documents.items():
            self.specs.get(key.group_kind, self.result.objects)[key] = document

    def claim(self, key: Key, sources: tuple[Key, ...]) -> bool:
        """Records where an object comes from. False if another document got there first."""
        produced = self.result.produced
        rival = produced[key][0] if key in produced else key if key in self.documents else None
        if rival is None:
            produced[key] = sources
            return True
        produced[key] = (*produced.get(key, ()), *sources)
        for source in sources:
            self.result.findings.extend(references.collision(key, rival, source))
        return False

    def teams(self) -> None:
        for key, team in self.specs[TEAM_NAMESPACE].items():
            children = self.memo.call(key, team_namespace.children, team)
            for child_key, each in zip(team_namespace.child_keys(key), children, strict=True):
                if self.claim(child_key, (key,)):
                    self.result.objects[child_key] = each

    def websites(self) -> None:
        for key, site in self.specs[WEBSITE].items():
            if problem := self.site(key, site, (key,)):
                self.result.findings.append(SpecFault(key, problem))

    def site(self, key: Key, site: Object, sources: tuple[Key, ...]) -> Problem | None:
        done = self.last.get(key)
        if (
            done is None
            or done.site is not site
            or (done.read and any(self.contents.get(each) != was for each, was in done.read.items()))
        ):
            done = _render_site(key, site, self.contents)
        self.sites[key], self.result.sites[key] = done, site
        for index, child_key in enumerate(done.keys):
            if self.claim(child_key, sources) and done.children:
                self.result.objects[child_key] = done.children[index]
        if done.demand:
            self.demands[key.namespace].append((key, sources[0], done.demand))
        return done.problem

    def bindings(self) -> None:
        findings, releases = self.result.findings, self.specs[RELEASE]
        places = self.invited_targets()
        wishes: dict[Key, list[tuple[Key, Key, Key, Object]]] = defaultdict(list)
        for source, release, place in self.pairs():
            if release not in releases or place not in places:
                continue
            site = self.memo.call((release, place), _bound_site, releases[release], places[place])
            if isinstance(site, Problem):
                findings.append(SpecFault(place, site, other=release))
            else:
                wishes[Key.of(site)].append((source, release, place, site))
        for key, wanted in wishes.items():
            wanted.sort(key=lambda wish: wish[:3])
            first, release, place, site = wanted[0]
            for source, _, _, other in wanted[1:]:
                if other["spec"] != site["spec"]:
                    findings += references.disagreement(key, first, source)
            sources = tuple(dict.fromkeys(wish[0] for wish in wanted))
            if self.claim(key, sources) and (problem := self.site(key, site, sources)):
                # The Release's patches are at fault if they fail without this Target too.
                if own := self.memo.call(release, _template_problem, releases[release]):
                    findings.append(SpecFault(release, own))
                else:
                    findings.append(SpecFault(place, problem._replace(path=("spec", "patch")), other=release))
        bound = {wish[1] for wanted in wishes.values() for wish in wanted}
        for release, document in releases.items():
            if release not in bound and (problem := self.memo.call(release, _template_problem, document)):
                findings.append(SpecFault(release, problem))

    def invited_targets(self) -> dict[Key, Object]:
        places = {}
        for key, place in self.specs[TARGET].items():
            if target.invited(place, self.result.objects.get(NAMESPACE.key("", target.destination(place)))):
                places[key] = place
            else:
                self.result.findings.append(references.uninvited(place))
        return places

    def pairs(self) -> list[tuple[Key, Key, Key]]:
        """For each binding, declared or a Profile's: the declared document, the Release and the Target."""
        pairs = [
            (key, release_binding.release_key(each), release_binding.target_key(each))
            for key, each in self.specs[BINDING].items()
        ]
        named = [(key, each) for key, *referred in pairs for each in referred]
        local: dict[str, list[Object]] = defaultdict(list)
        for key, place in self.specs[TARGET].items():
            local[key.namespace].append(place)
        # One tuple a namespace, which stays the same object until one of its Targets changes.
        places = {name: self.memo.call(name, lambda *same: same, *each) for name, each in local.items()}
        for key, owner in self.specs[PROFILE].items():
            release = release_binding.release_key(owner)
            named.append((key, release))
            bindings = self.memo.call(key, _profile_bindings, owner, places.get(key.namespace, ()))
            pairs += ((key, release, place) for made, place in bindings.items() if self.claim(made, (key,)))
        self.result.findings.extend(references.dangling(named, self.documents))
        return pairs

    def quotas(self) -> None:
        with_defaults = {key.namespace for key in self.documents if key.kind == "LimitRange"}
        for key, team in self.specs[TEAM_NAMESPACE].items():
            if sites := self.demands.get(key.name):
                self.result.findings.extend(quota.findings(team, sites, key.name in with_defaults))
