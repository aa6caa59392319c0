"""Deciding which kustomizations and charts of a tree are built, and keeping their units between loads."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple, TypeVar

from gitops_ctl.api.known_kinds import BUILT_IN, NEWEST_KUBERNETES
from gitops_ctl.config.paths import is_within
from gitops_ctl.config.settings import App, Settings
from gitops_ctl.git.tree import Tree
from gitops_ctl.load import sops
from gitops_ctl.load.listing import Listing, list_files
from gitops_ctl.load.origin import FileOrigin
from gitops_ctl.load.sources import helm
from gitops_ctl.load.sources.addresses import ChartAddress
from gitops_ctl.load.sources.build import Build, BuildError, Output
from gitops_ctl.load.sources.builder import Builder, side_by_side
from gitops_ctl.load.sources.cache import Cache
from gitops_ctl.load.sources.chart_files import ChartFiles
from gitops_ctl.load.sources.chart_traits import Traits
from gitops_ctl.load.sources.files import Files, folder_of, joined, outranks
from gitops_ctl.load.sources.kustomize import Kustomization, parsed
from gitops_ctl.load.sources.lock import Pins
from gitops_ctl.load.sources.memo import Memo
from gitops_ctl.load.sources.remotes import Remotes
from gitops_ctl.load.sources.units import KustomizationUnit, ReleaseUnit
from gitops_ctl.load.sources.values import values_file
from gitops_ctl.load.unit import Declaration, Unit, words_of
from gitops_ctl.load.wildcards import other_clusters
from gitops_ctl.model.diagnostics import FieldPath, Position
from gitops_ctl.model.identity import Object, digest
from gitops_ctl.yamlio.yaml_file import YamlFile

T = TypeVar("T")

_BUILT_IN_GROUPS = {kind.group for kind in BUILT_IN}


class Kustomizations(NamedTuple):
    units: dict[str, Unit]  # by the file's path
    in_lost_bases: dict[str, App]  # the files of included folders that have no kustomization


@dataclass(slots=True)
class Releases:
    units: dict[str, Unit] = field(default_factory=dict)  # by the HelmChart's key
    values_files: set[str] = field(default_factory=set)  # not read as manifests
    charts: set[str] = field(default_factory=set)  # the repo's folders in use
    # The apps with a chart that leaves objects out because it did not find the CRDs that it looked for.
    missing_apis: dict[str, App] = field(default_factory=dict)


class Sources:
    def __init__(self, decrypt: bool, pinning: Pins | None) -> None:
        self._cache, self._memo, self._pinning = Cache(), Memo(), pinning
        self._builder = Builder(self._cache, self._memo, decrypt)
        self._last_files: Files | None = None

    def start_load(
        self, tree: Tree, written: Settings, settings: Settings, listing: Listing, must_finish: bool
    ) -> None:
        self._memo.start_load(must_finish)
        self._tree, self._settings, self._listing = tree, settings, listing
        self._elsewhere = other_clusters(tree, written)
        apps = (*self._elsewhere.settings.specs, *settings.specs)
        self._files = self._last_files = Files(tree, apps, self._last_files)
        self._files.fetch(listing.inputs)
        self._remotes = Remotes(tree, settings.remotes, self._cache, self._memo, self._pinning)

    def finish_load(self) -> None:
        self._cache.trim()

    def _unit(self, identity: Hashable, output: Output | BuildError, make: Callable[[], Unit]) -> Unit:
        """The last load's unit if nothing has changed, so that its Documents stay the same objects."""
        return make() if isinstance(output, BuildError) else self._memo.get((identity, id(output)), make)

    def kustomizations(self) -> Kustomizations:
        """A base that another kustomization includes is left out, for any cluster."""
        listing = self._listing
        if not listing.kustomizations:
            return Kustomizations({}, {})
        elsewhere = list_files(self._tree, self._elsewhere.settings, self._elsewhere.refused)
        self._files.fetch(elsewhere.inputs)
        plans = {
            path: Kustomization(path, app, self._files, None)
            for path, app in elsewhere.kustomizations.items()
        }
        for path, app in listing.kustomizations.items():
            plans[path] = Kustomization(path, app, self._files, self._remotes)
        builds = {path: _attempt(plan.plan) for path, plan in plans.items()}
        includers = defaultdict(list)
        for plan in plans.values():
            for folder in plan.includes - {folder_of(plan.path)}:
                includers[folder].append(plan)
        tops = [
            path
            for path, app in listing.kustomizations.items()
            if not any(
                _may_be_base(plans[path], other) and folder_of(other.path) not in plans[path].includes
                for other in includers[folder_of(path)]
            )
            and not self._is_component(path, app)
        ]
        outputs = self._outputs({path: builds[path] for path in tops})
        failed = [
            plans[path] for path, result in (builds | outputs).items() if isinstance(result, BuildError)
        ]
        units = {}
        for path in tops:
            plan, build, output = plans[path], builds[path], outputs[path]
            if isinstance(output, Output) and (overlay := _broken_overlay(plan, failed)):
                message = f"this is not built while {overlay.path} has an error, as it may be that one's base"
                output = BuildError(message, "fix that error")
            home = FileOrigin(YamlFile(path, plan.read[path].data if path in plan.read else b""))
            version = digest([_version(build), {name: file.version for name, file in plan.read.items()}])
            make = partial(KustomizationUnit, version, plan.app, home, plan.read, output)
            units[path] = self._unit((path, plan.app, version), output, make)
        return Kustomizations(units, self._in_lost_bases(failed))

    def _in_lost_bases(self, failed: Iterable[Kustomization]) -> dict[str, App]:
        """Applied as plain manifests, a base's files would undo what the overlay has changed."""
        lost = {
            folder: plan.app
            for plan in failed
            if plan.path in self._listing.kustomizations
            for folder in plan.includes - plan.found
            if not is_within(plan.path, folder)
        }
        return {
            path: app
            for folder, includer in lost.items()
            for path, (_, app) in self._listing.files.items()
            if is_within(path, folder) and not is_within(app.path, folder) and outranks(includer, app)
        }

    def _is_component(self, path: str, app: App) -> bool:
        with suppress(BuildError):
            return parsed(path, self._files.file(path, app)).fields.get("kind") == "Component"
        return False

    def _outputs(self, builds: Mapping[str, Build | BuildError]) -> dict[str, Output | BuildError]:
        ready = {name: build for name, build in builds.items() if isinstance(build, Build)}
        failed = {name: error for name, error in builds.items() if isinstance(error, BuildError)}
        return failed | dict(zip(ready, self._builder.outputs(list(ready.values())), strict=True))

    def releases(self, charts: Sequence[Declaration], apis: Iterable[str]) -> Releases:
        """Renders the valid HelmCharts, given the custom APIs that the repo's other units define."""
        result = Releases()
        self._prefetch(charts)
        declared = {str(each.key): each for each in charts}
        releases = {name: _attempt(partial(self._release, each, result)) for name, each in declared.items()}
        known = frozenset(apis)
        self._render(declared, releases, dict.fromkeys(declared, known), result)
        # A chart also sees the CRDs of other charts, as it would in a cluster, but not its own.
        provided = {name: frozenset(unit.apis) for name, unit in result.units.items() if unit.apis}
        everything = known.union(*provided.values())
        if provided:
            seen = {name: everything - (provided.get(name, frozenset()) - known) for name in declared}
            self._render(declared, releases, seen, result)
        groups = _BUILT_IN_GROUPS | {api.partition("/")[0] for api in everything}
        for name, release in releases.items():
            if isinstance(release, helm.Release) and release.traits.asked_groups - groups:
                result.missing_apis[declared[name].app.name] = declared[name].app
        return result

    def _render(
        self,
        declared: Mapping[str, Declaration],
        releases: Mapping[str, helm.Release | BuildError],
        apis: Mapping[str, frozenset[str]],
        result: Releases,
    ) -> None:
        kubernetes = self._settings.kubernetes_version or NEWEST_KUBERNETES
        builds = {
            name: each if isinstance(each, BuildError) else each.plan(kubernetes, apis[name])
            for name, each in releases.items()
        }
        for name, output in self._outputs(builds).items():
            each, release, version = declared[name], releases[name], _version(builds[name])
            texts = _texts(each, release)
            template = (
                partial(helm.template_position, release) if isinstance(release, helm.Release) else _nowhere
            )
            traits = release.traits if isinstance(release, helm.Release) else Traits()
            make = partial(
                ReleaseUnit, version, each.app, each.origin, each.key, texts, template, traits, output
            )
            result.units[name] = self._unit((name, each.app, each.document), output, make)

    def _prefetch(self, charts: Sequence[Declaration]) -> None:
        wanted = {address: each.app for each in charts if (address := _address(_spec(each)))}
        with suppress(BuildError):
            if wanted and self._remotes.pins is not None:  # read here, as the tree is not for threads
                side_by_side([partial(self._remotes.chart, *pair) for pair in wanted.items()])

    def _release(self, declared: Declaration, result: Releases) -> helm.Release:
        spec, app, here = _spec(declared), declared.app, folder_of(declared.origin.file)
        at: FieldPath = ("spec", "valuesFiles")
        try:
            paths = [joined(here, each) for each in spec.get("valuesFiles", ())]
            result.values_files.update(
                path for path in paths if not (owner := self._files.owner(path)) or outranks(app, owner)
            )
            values = [values_file(path, self._files.file(path, app)) for path in paths]
            for each in values:
                if (
                    app.limited
                    and each.is_encrypted
                    and (problem := sops.refusal(each.source, declared.key.namespace))
                ):
                    raise BuildError.of(each.source.diagnostic(problem))
            at, folder = ("spec", "chart"), None
            if address := _address(spec):
                chart = {helm.ARCHIVE: self._remotes.chart(address, app)}
            elif (path := joined(here, spec["chart"])).endswith(".tgz"):
                chart = {helm.ARCHIVE: self._files.file(path, app)}
            else:
                result.charts.add(folder := path)
                gathered = ChartFiles(app, self._files, self._remotes)
                try:
                    chart = {f"{helm.FOLDER}/{name}": file for name, file in gathered.of(folder).items()}
                finally:
                    result.charts |= gathered.folders
            return helm.Release.of(declared.key, chart, folder, values, spec.get("values", {}))
        except BuildError as error:
            raise error.placed(error.at or at) from None


def _attempt(make: Callable[[], T]) -> T | BuildError:
    try:
        return make()
    except BuildError as error:
        return error


def _version(build: Build | BuildError) -> str:
    return build.inputs if isinstance(build, Build) else ""


def _may_be_base(plan: Kustomization, overlay: Kustomization) -> bool:
    """An app's own path is always built, and a limited app cannot stop another's from being built."""
    return plan is not overlay and folder_of(plan.path) != plan.app.path and outranks(overlay.app, plan.app)


def _broken_overlay(plan: Kustomization, failed: Iterable[Kustomization]) -> Kustomization | None:
    """One that failed, and whose text names something like this folder. A base must not be applied bare."""
    name = folder_of(plan.path).rpartition("/")[2]
    for overlay in failed:
        if _may_be_base(plan, overlay) and overlay.path in overlay.read:
            paths = re.findall(rb"\.\./[^\s,\]]*", overlay.read[overlay.path].data)
            unresolved = [each for each in paths if _path_from(overlay, each) not in overlay.found]
            if get_close_matches(name, words_of(b" ".join(unresolved)), cutoff=0.7):
                return overlay
    return None


def _path_from(plan: Kustomization, written: bytes) -> str:
    with suppress(BuildError):
        return joined(folder_of(plan.path), written.decode(errors="replace").strip("'\""))
    return ""


def _spec(chart: Declaration) -> Object:
    assert chart.document
    spec: Object = chart.document.body["spec"]
    return spec


def _address(spec: Object) -> ChartAddress | None:
    return ChartAddress(spec["repo"].rstrip("/"), spec["chart"], spec["version"]) if "repo" in spec else None


def _texts(chart: Declaration, release: helm.Release | BuildError) -> list[bytes]:
    """Where the names of a release's objects may be written."""
    names = chart.key.name.encode()
    if isinstance(release, BuildError):
        return [names]
    return [
        names,
        release.values,
        *(file.data for path, file in release.chart.items() if "/templates/" in path),
    ]


def _nowhere(template: str) -> Position | None:
    return None
