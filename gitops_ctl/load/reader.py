"""Reads a tree's files and sources into declared units, doing again only what has changed."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha1
from typing import TYPE_CHECKING

from gitops_ctl.api.kinds import TEAM_NAMESPACE
from gitops_ctl.config.paths import readable
from gitops_ctl.config.settings import App, Settings
from gitops_ctl.git.links import Unreadable
from gitops_ctl.git.tree import TOO_LARGE, Tree
from gitops_ctl.load.helm_chart import HELM_CHART
from gitops_ctl.load.listing import CHART_FILE, Listing, is_spec
from gitops_ctl.load.saved_schemas import read_crds, saved_files
from gitops_ctl.load.snapshot import Scope
from gitops_ctl.load.spec_file import ChartAtAppPath, SpecFile
from gitops_ctl.load.unit import Declaration, DeclareInputs, PatchIndex, Unit, served_apis
from gitops_ctl.load.values_files import values_files_elsewhere
from gitops_ctl.model.diagnostics import Diagnostic, Position, Problem
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import labels
from gitops_ctl.render.selectors import selects
from gitops_ctl.yamlio.yaml_file import YamlFile

if TYPE_CHECKING:
    from gitops_ctl.load.sources.lock import Pins
    from gitops_ctl.load.sources.sources import Sources

_SOPS_AT_ONCE = 4
_MISNAMED = Unreadable("its folder's name is not printable UTF-8 text")

Teams = dict[str, tuple[str, ...]]


@dataclass(slots=True)
class Reading:
    units: dict[str, Unit]  # by path, or for a release by its HelmChart's key
    teams: Teams = field(default_factory=dict)  # the namespaces of each `forEachTeam` app
    # Apps that may lack objects although their own units are sound, and where those objects would be.
    incomplete: dict[str, Scope] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)


class UnitReader:
    def __init__(self, decrypt: bool, pinning: "Pins | None") -> None:
        self._decrypt, self._pinning = decrypt, pinning
        self._files: dict[str, SpecFile] = {}
        self._sources: Sources | None = None
        self._saved: tuple[dict[str, str], dict[GroupKind, Object]] = {}, {}
        self._inputs = DeclareInputs(Settings(), PatchIndex(()), {}, {}, decrypt)
        self._defined_by_charts: dict[GroupKind, bool] = {}
        self._units: Collection[Unit] = ()
        self._has_read = False

    def read(self, tree: Tree, written: Settings, settings: Settings, listing: Listing) -> Reading:
        """`written` has the wildcards that `settings` has resolved."""
        for unit in self._units:
            unit.retry_errors()
        self._read_files(tree, listing)
        sources = None
        unused: dict[str, App] = {}
        units: dict[str, Unit] = {**self._files}
        if listing.kustomizations or listing.charts:
            sources = self._start_sources(tree, written, settings, listing)
            built, unused = sources.kustomizations()
            units = {path: unit for path, unit in units.items() if path not in unused} | built
        saved = self._saved_crds(tree, settings.cluster)
        defined = {kind: crd["spec"]["scope"] == "Namespaced" for kind, crd in saved.items()}
        defined |= {HELM_CHART: True, **_defined_by(units.values())}
        baselines = [app for app in settings.specs if app.for_each_team is not None]
        teams = {app.name: self._inputs.teams.get(app.name, ()) for app in baselines}

        # Charts can make CRDs and teams, so start from the last load's, and repeat if they have changed.
        for _ in range(2):
            self._declare(units.values(), written, self._defined_by_charts | defined, teams)
            for path in values_files_elsewhere(tree, written, units):
                del units[path]
            reading = Reading(units, teams, {app.name: app.namespaces for app in unused.values()})
            charts = [chart for unit in units.values() if unit.charts for chart in unit.charts]
            if charts or listing.charts:
                sources = sources or self._start_sources(tree, written, settings, listing)
                apis = [api for kind, crd in saved.items() for api in served_apis(kind, crd)]
                _add_releases(reading, sources, charts, apis, listing)
            by_charts = _defined_by(unit for unit in reading.units.values() if unit.is_release)
            if charts or by_charts != self._defined_by_charts:
                self._defined_by_charts = by_charts
                self._declare(reading.units.values(), written, by_charts | defined, teams)
            if not baselines or (teams := _select_teams(reading, baselines)) == reading.teams:
                break
        if sources:
            sources.finish_load()
        self._units, self._has_read = list({**units, **reading.units}.values()), True
        return reading

    def _saved_crds(self, tree: Tree, cluster: str | None) -> dict[GroupKind, Object]:
        files = saved_files(tree, cluster)
        if files != self._saved[0] or not all(files.values()):
            self._saved = files, read_crds(tree, cluster)
        return self._saved[1]

    def _start_sources(
        self, tree: Tree, written: Settings, settings: Settings, listing: Listing
    ) -> "Sources":
        from gitops_ctl.load.sources.sources import Sources

        self._sources = self._sources or Sources(self._decrypt, self._pinning)
        # Only the daemon decrypts and loads again, and there one app's build must not hold up the others.
        must_finish = not (self._decrypt and self._has_read)
        self._sources.start_load(tree, written, settings, listing, must_finish)
        return self._sources

    def _read_files(self, tree: Tree, listing: Listing) -> None:
        listed = listing.files
        if own := {path: app for path, app in listing.charts.items() if _is_apps_own(path, app)}:
            listed = listed | {path: (listing.inputs[path], app) for path, app in own.items()}
        files, changed = {}, []
        for path, (version, app) in listed.items():
            known = self._files.get(path)
            if known and version and known.version == version and known.app == app:
                files[path] = known
            else:
                changed.append(path)
        for path, data in tree.read(changed).items() if changed else ():
            version, app = listed[path]
            version = version or sha1(data if isinstance(data, bytes) else b"").hexdigest()
            if path in listing.misnamed:
                data = _MISNAMED
            # A path of another type matters only if it may stand for a folder: a submodule, a broken link.
            elif not is_spec(path) and (data == TOO_LARGE or not isinstance(data, Unreadable)):
                data = b""
            content = data if isinstance(data, Unreadable) else YamlFile(readable(path), data)
            known = self._files.get(path)
            if known and known.app == app and known.holds(content):
                known.version, files[path] = version, known
            else:
                files[path] = (ChartAtAppPath if path in own else SpecFile)(
                    readable(path), version, content, app
                )
        self._files = {path: files[path] for path in sorted(files)}

    def _declare(
        self, units: Iterable[Unit], settings: Settings, defined: Mapping[GroupKind, bool], teams: Teams
    ) -> None:
        last = self._inputs
        inputs = self._inputs = DeclareInputs(
            settings,
            last.patches if settings is last.settings else PatchIndex(settings.patches),
            last.defined if defined == last.defined else defined,
            teams,
            self._decrypt,
        )
        encrypted = []
        for unit in units:
            if unit.is_outdated(inputs):
                if self._decrypt and unit.encrypted:
                    encrypted.append(unit)
                else:
                    unit.declare(inputs)
        if encrypted:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(_SOPS_AT_ONCE) as pool:
                list(pool.map(lambda unit: unit.declare(inputs), encrypted))


def _is_apps_own(chart_file: str, app: App) -> bool:
    return app.path in (chart_file, chart_file.rpartition("/")[0] or ".")


def _defined_by(units: Iterable[Unit]) -> dict[GroupKind, bool]:
    return {kind: namespaced for unit in units if unit.defines for kind, namespaced in unit.defines}


def _add_releases(
    reading: Reading, sources: "Sources", charts: list[Declaration], saved_apis: list[str], listing: Listing
) -> None:
    first: dict[Key, Declaration] = {}
    skipped = [chart for chart in charts if chart.document is None]
    for chart in sorted(charts, key=lambda each: each.app.limited):
        if (other := first.setdefault(chart.key, chart)) is not chart:
            message = f"{chart.key} is declared twice, first at {other.origin(())}"
            reading.diagnostics.append(chart.diagnostic(Problem((), message, "remove or rename one")))
            skipped += [chart, other] if other.app.limited == chart.app.limited else [chart]
    reading.incomplete |= {chart.app.name: chart.app.namespaces for chart in skipped}
    left_out = set(map(id, skipped))
    apis = [*saved_apis, *(api for unit in reading.units.values() for api in unit.apis)]
    releases = sources.releases([chart for chart in charts if id(chart) not in left_out], apis)

    reading.units = releases.units | {
        path: unit
        for path, unit in reading.units.items()
        if path not in releases.values_files or unit.declarations or unit.charts
    }
    if any(unit.unreadable and not unit.app.limited for unit in reading.units.values()):
        reading.incomplete |= {name: app.namespaces for name, app in releases.missing_apis.items()}
    for path, app in listing.charts.items():
        if path.removesuffix(CHART_FILE).rstrip("/") not in releases.charts and path not in reading.units:
            message, hint = (
                "no HelmChart uses this chart",
                "add one, or give its folder an entry under `specs`",
            )
            reading.diagnostics.append(Diagnostic(Position(path), message, hint, "warning", app=app.name))


def _select_teams(reading: Reading, baselines: list[App]) -> Teams:
    teams = [
        each
        for unit in reading.units.values()
        for each in unit.declarations
        if each.key.group_kind == TEAM_NAMESPACE
    ]
    if invalid := frozenset(each.key.name for each in teams if each.document is None):
        reading.incomplete |= dict.fromkeys((app.name for app in baselines), invalid)
    valid = [(each.key.name, labels(each.document.body)) for each in teams if each.document]
    return {
        app.name: tuple(sorted({name for name, found in valid if selects(app.for_each_team or {}, found)}))
        for app in baselines
    }
