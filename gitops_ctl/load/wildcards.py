"""An entry such as `teams/*`, turned into one app for each folder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from gitops_ctl.api.names import DNS_LABEL, LABEL_RULE
from gitops_ctl.config.definition import FOLDER
from gitops_ctl.config.paths import is_within, readable
from gitops_ctl.config.settings import App, Settings
from gitops_ctl.git.links import Unreadable
from gitops_ctl.git.tree import TOO_LARGE, Tree
from gitops_ctl.load.snapshot import Scope
from gitops_ctl.model.diagnostics import Diagnostic, Position


@dataclass(slots=True)
class Apps:
    settings: Settings  # with no wildcard left, but for one that matches nothing
    refused: dict[str, Scope] = field(default_factory=dict)  # badly named folders, which are not read
    diagnostics: list[Diagnostic] = field(default_factory=list)


def resolve_apps(tree: Tree, settings: Settings) -> Apps:
    """An entry that names a folder takes it from a wildcard, and an earlier wildcard from a later one."""
    if not any("*" in path for path in (*(app.path for app in settings.specs), *settings.excluded)):
        return Apps(settings)
    result = Apps(settings)
    excluded = [path for each in settings.excluded for path in _folders(tree, each).values()]
    named = [app for app in settings.specs if "*" not in app.path]
    paths, names = {*excluded, *(app.path for app in named)}, {app.name for app in named}
    apps = []
    for entry in settings.specs:
        if "*" not in entry.path:
            apps.append(entry)
            continue
        folders, parent = _folders(tree, entry.path), _parent(entry.path)
        if not folders and not (entry.path.endswith("*") and tree.files(parent)):
            # The listing reports the path as missing. The namespaces that it had are unknown.
            apps.append(App(entry.path, entry.path, at=entry.at))
        for folder, path in folders.items():
            if path in paths or is_within(path, settings.rendered):
                continue
            app = _app_of(entry, folder, path)
            if app.name in names:
                app = replace(app, name=readable(path))
            if fault := _fault(entry, folder):
                result.diagnostics.append(Diagnostic(Position(readable(path)), *fault, app=app.name))
                # The folder may be `shop` renamed to `Shop`, whose objects must not be pruned.
                meant = _app_of(entry, folder.lower().replace("_", "-"), path)
                result.refused[app.name] = frozenset(filter(_is_for_teams, _namespaces(meant)))
                app = App(app.name, path, frozenset(), at=entry.at)
            apps.append(app)
            paths.add(path)
            names.add(app.name)
    result.settings = replace(settings, specs=tuple(apps), excluded=tuple(excluded))
    return result


def other_clusters(tree: Tree, settings: Settings) -> Apps:
    """The apps that only other clusters have."""
    own = {entry.path for entry in settings.specs}
    entries = {
        app.path: app for each in settings.clusters.values() for app in each.specs if app.path not in own
    }
    return resolve_apps(tree, replace(settings, specs=tuple(entries.values()), excluded=(settings.rendered,)))


def _parent(pattern: str) -> str:
    return pattern.partition("*")[0].rstrip("/") or "."


def _folders(tree: Tree, pattern: str) -> dict[str, str]:
    """Each folder name that the `*` matches, with the whole path. A plain path matches itself."""
    before, wildcard, after = pattern.partition("*")
    if not wildcard:
        return {"": pattern}
    found, leaves = set(), []
    for path, version in tree.files(_parent(pattern)).items():
        folder, inside, _ = path[len(before) :].partition("/")
        if not inside and not version:
            leaves.append(path)
        elif inside and is_within(path, before + folder + after):
            found.add(folder)
    # A submodule or a broken symlink is listed as a file, but may stand for a folder.
    for path, data in tree.read(leaves).items() if leaves else ():
        if isinstance(data, Unreadable) and data != TOO_LARGE:
            found.add(path[len(before) :])
    return {name: before + name + after for name in sorted(found) if name and not name.startswith(".")}


def _app_of(entry: App, folder: str, path: str) -> App:
    def filled(texts: Iterable[str]) -> tuple[str, ...]:
        return tuple(text.replace(FOLDER, folder) for text in texts)

    return replace(
        entry,
        name=entry.name.replace(FOLDER, readable(folder)),
        path=path,
        namespaces=entry.namespaces and frozenset(filled(entry.namespaces)),
        namespace=entry.namespace.replace(FOLDER, folder),
        allow=frozenset(filled(entry.allow)),
        depends_on=filled(entry.depends_on),
        notify=filled(entry.notify),
    )


def _namespaces(app: App) -> Iterator[str]:
    return filter(None, (*sorted(app.namespaces or ()), app.namespace))


def _is_for_teams(namespace: str) -> bool:
    return namespace != "default" and not namespace.startswith("kube-")


def _fault(entry: App, folder: str) -> tuple[str, str] | None:
    """The message and hint, if the folder's name cannot stand for `$folder`."""
    if not folder.isprintable():
        return "this folder's name cannot name an app", f"rename it: {LABEL_RULE}"
    for namespace in (each.replace(FOLDER, folder) for each in _namespaces(entry) if FOLDER in each):
        if not DNS_LABEL.fullmatch(namespace):
            return f"`{namespace}` cannot name a namespace", f"rename the folder: {LABEL_RULE}, at most 63"
        if not _is_for_teams(namespace):
            hint = "rename the folder, or give it an entry of its own in gitops.yaml"
            return f"`{FOLDER}` never stands for the namespace `{namespace}`", hint
    return None
