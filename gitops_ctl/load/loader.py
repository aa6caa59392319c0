"""Reads a tree's files into a Snapshot, with work in proportion to what changed since the last one."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING

from gitops_ctl.check.limits import limit_faults, unadoptable_children
from gitops_ctl.config.paths import readable
from gitops_ctl.config.settings import SETTINGS_FILE, App, Settings, read_settings
from gitops_ctl.git.tree import Tree
from gitops_ctl.load.approvals import without_early_approvals
from gitops_ctl.load.attribution import children_of, explained, idle_patches, refers_to_broken
from gitops_ctl.load.collisions import lost_collisions, one_for_each_key
from gitops_ctl.load.dependencies import dependency_graph
from gitops_ctl.load.listing import list_files, missing_path
from gitops_ctl.load.reader import Reading, UnitReader
from gitops_ctl.load.snapshot import Document, LoadedApp, Snapshot
from gitops_ctl.load.wildcards import resolve_apps
from gitops_ctl.model.identity import Key, digest
from gitops_ctl.render.expansion import Expander, Expansion
from gitops_ctl.yamlio.yaml_file import forget_texts

if TYPE_CHECKING:
    from gitops_ctl.load.sources.lock import Pins


class Loader:
    """With `pinning`, remote content that gitops.lock lacks is fetched, and each pin in use goes there."""

    def __init__(
        self, cluster: str | None = None, decrypt: bool = False, pinning: "Pins | None" = None
    ) -> None:
        self._cluster = cluster
        self._settings, self._settings_version = Settings(), ""
        self._reader = UnitReader(decrypt, pinning)
        self._expander = Expander()

    def load(self, tree: Tree) -> Snapshot:
        """Raises InvalidRepo if gitops.yaml is unusable, and Fatal if it does not have the cluster."""
        try:
            return self._load(tree)
        finally:
            forget_texts()

    def _load(self, tree: Tree) -> Snapshot:
        version = tree.files(SETTINGS_FILE).get(SETTINGS_FILE, "")
        if not version or version != self._settings_version:
            self._settings, self._settings_version = read_settings(tree).for_cluster(self._cluster), version
        apps = resolve_apps(tree, self._settings)
        settings = apps.settings
        listing = list_files(tree, settings, apps.refused)
        reading = self._reader.read(tree, self._settings, settings, listing)
        units = reading.units.values()

        declared, faulty, diagnostics = one_for_each_key(each for unit in units for each in unit.declarations)
        diagnostics += (*apps.diagnostics, *reading.diagnostics)
        diagnostics += (missing_path(app, settings)._replace(app=app.name) for app in listing.missing)
        diagnostics += (each._replace(app=unit.app.name) for unit in units for each in unit.diagnostics)
        broken = [unit for unit in units if unit.unreadable]
        unreadable = reading.incomplete | apps.refused
        unreadable |= {app.name: app.namespaces for app in (*listing.missing, *(unit.app for unit in broken))}
        if None in unreadable.values():  # what cannot be read may declare a team
            unreadable |= dict.fromkeys(reading.teams)
        charts = {each.key: each for unit in units if unit.charts for each in unit.charts}
        diagnostics += idle_patches(settings, charts | declared if charts else declared, unreadable.values())

        documents = {
            key: each.document for key, each in declared.items() if each.document and key not in faulty
        }
        expansion = self._expand(documents)
        while lost := lost_collisions(expansion, documents):
            diagnostics += (explained(finding, declared) for finding in lost)
            losers = {finding.key for finding in lost}
            frozen = losers | children_of(losers, expansion)
            documents = {key: document for key, document in documents.items() if key not in losers}
            expansion = self._expand(documents)
            faulty |= frozen - documents.keys() - expansion.produced.keys()
            declared = {key: each for key, each in declared.items() if key in documents or key in faulty}
        is_limited = any(app.limited for app in settings.specs)
        unadoptable = unadoptable_children(documents, expansion.produced) if is_limited else {}
        for finding in (*expansion.faults, *limit_faults(documents, unadoptable)):
            if refers_to_broken(finding, declared, unreadable.values()):
                continue
            diagnostics.append(explained(finding, declared))
            if finding.severity == "error" and finding.blocks_sync:
                faulty.add(finding.key)
        objects, sites = expansion.objects, expansion.sites
        if faulty:
            documents = {key: document for key, document in documents.items() if key not in faulty}
            faulty |= children_of(faulty, expansion) - documents.keys()
            objects = {key: obj for key, obj in objects.items() if key not in faulty}
            sites = {key: site for key, site in sites.items() if key not in faulty}

        app_of = {key: each.app.name for key, each in declared.items()}
        invalid = declared.keys() - documents.keys()
        faulty_units = [
            unit for unit in units if invalid and any(each.key in invalid for each in unit.declarations)
        ]
        texts = ((unit.app.name, text) for unit in (*broken, *faulty_units) for text in unit.order_texts())
        siblings = (each.document for unit in faulty_units for each in unit.declarations)
        broken_sources = {(each.app.name, each.source) for each in siblings if each}
        order, faults = dependency_graph(
            settings,
            declared,
            documents,
            app_of,
            expansion.produced,
            unreadable,
            texts,
            sites,
            broken_sources,
        )
        diagnostics += faults
        settings, early = without_early_approvals(settings, objects, declared, expansion.produced, faulty)
        return Snapshot(
            settings=settings,
            apps=_versioned(settings.specs, reading),
            app_of=app_of,
            order=order,
            declared=declared,
            documents=documents,
            faulty=faulty,
            produced=expansion.produced,
            unadoptable=unadoptable,
            objects=objects,
            sites=sites,
            unreadable_apps=unreadable,
            unreadable_words={
                word: unit.app.name for unit in broken if not unit.app.limited for word in unit.words()
            },
            diagnostics=sorted({*diagnostics, *early}),
        )

    def _expand(self, documents: Mapping[Key, Document]) -> Expansion:
        return self._expander.expand(
            {key: document.body for key, document in documents.items()},
            {key: document.content for key, document in documents.items() if document.content},
        )


def _versioned(apps: Sequence[App], reading: Reading) -> dict[str, LoadedApp]:
    inputs: dict[str, list[object]] = {}
    for app in apps:
        entry = replace(app, path=readable(app.path))
        inputs[app.name] = [getattr(entry, each.name) for each in fields(app) if each.compare]
        inputs[app.name].append(reading.teams.get(app.name))
    for path, unit in reading.units.items():
        parts = inputs[unit.app.name]
        parts += (readable(path), unit.version)
        parts += ((each.key, patch.operations) for each in unit.declarations for patch in each.patches)
    return {app.name: LoadedApp(app, digest(inputs[app.name])) for app in apps}
