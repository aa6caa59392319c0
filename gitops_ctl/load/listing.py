"""Which files are specs, which belong to a kustomization or a chart, and which app each falls under."""

from collections.abc import Container
from functools import cache
from typing import NamedTuple

from gitops_ctl.config.settings import SETTINGS_FILE, App, Settings
from gitops_ctl.git.tree import Tree
from gitops_ctl.model.diagnostics import Diagnostic, Position, Problem

KUSTOMIZATION_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
CHART_FILE = "Chart.yaml"
_MARKERS = (*KUSTOMIZATION_NAMES, CHART_FILE)  # of two in one folder, the earlier one counts


class Listing(NamedTuple):
    files: dict[str, tuple[str, App]]  # the version and app of each path outside a source, whatever its type
    missing: list[App]
    kustomizations: dict[str, App]  # by the file's path
    charts: dict[str, App]  # by the path of Chart.yaml
    inputs: dict[str, str]  # the version of each file inside those sources
    misnamed: set[str]  # those of `files` that mark a source in a folder which cannot be named


def is_spec(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml", ".json"))


def list_files(tree: Tree, settings: Settings, refused: Container[str]) -> Listing:
    """A file falls under the longest path that holds it. Hidden files and `refused` apps are passed over."""
    apps = {entry.path: entry for entry in settings.specs if entry.name not in refused}
    boundaries = {*(entry.path for entry in settings.specs), *settings.excluded, SETTINGS_FILE}

    @cache
    def owner(folder: str) -> str | None:
        while folder not in boundaries:
            parent, _, name = folder.rpartition("/")
            if name.startswith("."):
                return None
            folder = parent or "."
        return folder if folder in apps else None

    files: dict[str, tuple[str, App]] = {}
    missing = []
    listed: set[str] = set()  # entries whose files came with an outer entry's
    for entry in sorted(apps.values(), key=lambda each: (each.path != ".", len(each.path))):
        if entry.path in listed:
            continue
        found = tree.files(entry.path)
        if not found or (entry.path in found and not is_spec(entry.path)):
            missing.append(entry)
            continue
        for path, version in found.items():
            folder, _, name = path.rpartition("/")
            home = owner(path) if path in boundaries or name[0] == "." else owner(folder or ".")
            if home is not None:
                files[path] = version, apps[home]
                if home != path:
                    listed.add(home)
    listing = Listing(files, missing, {}, {}, {}, set())
    if markers := [path for path in files if path.endswith(_MARKERS) and _name(path) in _MARKERS]:
        _set_sources_apart(listing, markers)
    return listing


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _set_sources_apart(listing: Listing, markers: list[str]) -> None:
    """A source takes all its app's files under its folder, other kustomizations and charts included."""
    markers.sort(key=lambda path: -_MARKERS.index(_name(path)))
    folders = {(path.rpartition("/")[0], listing.files[path][1].name): path for path in markers}

    @cache
    def outermost(folder: str, app: str) -> str | None:
        return (folder and outermost(folder.rpartition("/")[0], app)) or folders.get((folder, app))

    for path, (version, app) in list(listing.files.items()):
        marker = outermost(path.rpartition("/")[0], app.name)
        if path == marker and not path.isprintable():
            listing.misnamed.add(path)
        elif marker:
            del listing.files[path]
            listing.inputs[path] = version
            if path == marker:
                (listing.charts if _name(path) == CHART_FILE else listing.kustomizations)[path] = app


def missing_path(entry: App, settings: Settings) -> Diagnostic:
    message = f"found no specs at `{entry.path}`"
    hint = "check the path; to keep an empty folder in Git, put a .gitkeep in it"
    if "*" in entry.path:
        hint = "check the path; if its last folder was removed on purpose, remove this entry too"
    if entry.at:
        return settings.diagnostic(Problem(entry.at, message, hint))
    hint = "run `gitops-ctl init`, or name the folders under `specs` in gitops.yaml"
    return Diagnostic(Position(entry.path), "this folder is missing or empty", hint)
