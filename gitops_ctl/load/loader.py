"""Reads a tree's files into a Snapshot, with work in proportion to what changed since the last one."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from hashlib import sha1

from gitops_ctl.config.settings import SETTINGS_FILE, App, Settings, read_settings
from gitops_ctl.git.links import Unreadable
from gitops_ctl.git.tree import TOO_LARGE, Tree
from gitops_ctl.load.approvals import without_early_approvals
from gitops_ctl.load.attribution import children_of, explained, idle_patches, refers_to_broken
from gitops_ctl.load.collisions import lost_collisions, one_for_each_key
from gitops_ctl.load.dependencies import dependency_graph
from gitops_ctl.load.listing import is_spec, list_files, missing_path
from gitops_ctl.load.snapshot import Document, LoadedApp, Snapshot
from gitops_ctl.load.spec_file import DeclareInputs, PatchIndex, SpecFile
from gitops_ctl.load.wildcards import resolve_apps
from gitops_ctl.model.identity import GroupKind, Key, digest
from gitops_ctl.render.expansion import Expander, Expansion
from gitops_ctl.yamlio.yaml_file import YamlFile, forget_texts

_SOPS_AT_ONCE = 4


class Loader:
    def __init__(self, cluster: str | None = None, decrypt: bool = False) -> None:
        self._cluster, self._decrypt = cluster, decrypt
        self._settings, self._settings_version = Settings(), ""
        self._files: dict[str, SpecFile] = {}
        self._inputs: DeclareInputs | None = None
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
        self._read(tree, listing.files)
        self._declare(self._settings)
        files = self._files.values()

        declared, faulty, diagnostics = one_for_each_key(each for file in files for each in file.declarations)
        diagnostics += apps.diagnostics
        diagnostics += (missing_path(app, settings)._replace(app=app.name) for app in listing.missing)
        diagnostics += (each._replace(app=file.app.name) for file in files for each in file.diagnostics)
        broken = [file for file in files if file.unreadable]
        unreadable = {app.name: app.namespaces for app in (*listing.missing, *(file.app for file in broken))}
        unreadable |= apps.refused
        diagnostics += idle_patches(settings, declared, unreadable.values())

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
        for finding in expansion.faults:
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
        texts = ((file.app.name, file.source.data) for file in broken if file.source)
        order, faults = dependency_graph(
            settings, declared, documents, app_of, expansion.produced, unreadable, texts
        )
        diagnostics += faults
        settings, early = without_early_approvals(settings, declared, expansion.produced, faulty)
        return Snapshot(
            settings=settings,
            apps=_versioned(settings.specs, self._files),
            app_of=app_of,
            order=order,
            declared=declared,
            documents=documents,
            faulty=faulty,
            produced=expansion.produced,
            objects=objects,
            sites=sites,
            unreadable_apps=unreadable,
            unreadable_words={
                word: file.app.name for file in broken if not file.app.limited for word in file.words()
            },
            diagnostics=sorted({*diagnostics, *early}),
        )

    def _expand(self, documents: Mapping[Key, Document]) -> Expansion:
        return self._expander.expand(
            {key: document.body for key, document in documents.items()},
            {key: document.content for key, document in documents.items() if document.content},
        )

    def _read(self, tree: Tree, listed: Mapping[str, tuple[str, App]]) -> None:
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
            # A path of another type matters only if it may stand for a folder: a submodule, a broken link.
            if not is_spec(path) and (data == TOO_LARGE or not isinstance(data, Unreadable)):
                data = b""
            content = data if isinstance(data, Unreadable) else YamlFile(path, data)
            known = self._files.get(path)
            if known and known.app == app and known.holds(content):
                known.version, files[path] = version, known
            else:
                files[path] = SpecFile(path, version, content, app)
        self._files = {path: files[path] for path in sorted(files)}

    def _declare(self, settings: Settings) -> None:
        defined: dict[GroupKind, bool] = {}
        for file in self._files.values():
            if file.defines:
                defined.update(file.defines)
        last, inputs = (
            self._inputs,
            DeclareInputs(settings, PatchIndex(settings.patches), defined, self._decrypt),
        )
        new_kinds = not last or last.defined != defined
        new_patches = not last or last.settings is not settings
        self._inputs = None  # if this is cut short, the next load must not take it as done
        due = [
            file
            for file in self._files.values()
            if file.pending or (new_kinds and file.custom) or (new_patches and file.repatched(inputs.patches))
        ]
        for file in due:
            if not (self._decrypt and file.encrypted):
                file.declare(inputs)
        if self._decrypt and (encrypted := [file for file in due if file.encrypted]):
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(_SOPS_AT_ONCE) as pool:
                list(pool.map(lambda file: file.declare(inputs), encrypted))
        self._inputs = inputs


def _versioned(apps: Sequence[App], files: Mapping[str, SpecFile]) -> dict[str, LoadedApp]:
    inputs: dict[str, list[object]] = {
        app.name: [getattr(app, each.name) for each in fields(app) if each.compare] for app in apps
    }
    for path, file in files.items():
        parts = inputs[file.app.name]
        parts += (path, file.version)
        parts += ((each.key, patch.operations) for each in file.declarations for patch in each.patches)
    return {app.name: LoadedApp(app, digest(inputs[app.name])) for app in apps}
