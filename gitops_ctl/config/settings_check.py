"""Everything that can be wrong with gitops.yaml by itself."""

from collections.abc import Iterator
from typing import Any

from gitops_ctl.api.checking import checked
from gitops_ctl.config.definition import FOLDER, SettingsFile
from gitops_ctl.config.paths import is_within
from gitops_ctl.model.diagnostics import FieldPath, Problem
from gitops_ctl.model.identity import Object

_Entries = list[tuple[Object, FieldPath]]


def checked_settings(written: Any) -> tuple[Object, list[Problem]]:
    """The settings with defaults filled in, paths tidied and each entry a mapping, and all their problems."""
    empty: list[Problem] = []
    settings, problems = checked(_expanded(written, (), empty), SettingsFile)
    if problems or empty:
        return settings, problems + empty
    settings.setdefault("specs", [{"path": "specs"}])
    return settings, list(_conflicts(settings, "rendered" in written))


def settings_problems(written: Any) -> list[Problem]:
    return checked_settings(written)[1]


def _expanded(value: Any, path: FieldPath, empty: list[Problem]) -> Any:
    """Expands the short forms. Collects the empty fields that would widen an entry or a target if dropped."""
    match path[2:] if path[:1] == ("clusters",) and len(path) > 1 else path, value:
        case (), None:
            return {}
        case ("specs", int()), str() | int() | float():
            return {"path": value}
        case ("specs", int(), "namespaces" | "forEachTeam") | (_, int(), "target", str()), None:
            hint = (
                "write `{}` for all teams" if path[-1] == "forEachTeam" else "give it a value, or remove it"
            )
            empty.append(Problem(path, f"`{path[-1]}` is empty", hint))
        case _, dict():
            return {key: _expanded(each, (*path, key), empty) for key, each in value.items()}
        case _, list():
            return [_expanded(each, (*path, index), empty) for index, each in enumerate(value)]
    return value


def _conflicts(settings: Object, names_rendered: bool) -> Iterator[Problem]:
    """The problems that involve two keys. `names_rendered` is whether the file itself sets `rendered`."""
    rendered = settings["rendered"]
    shared = _entries(settings, ())
    clusters = [_entries(each, ("clusters", name)) for name, each in settings.get("clusters", {}).items()]
    if clusters and "context" in settings:
        yield Problem(("context",), "a repo with `clusters` has no single context", "move it under a cluster")
    for entries in (shared, *clusters):
        inherited = [] if entries is shared else shared
        yield from _overlaps(entries, inherited)
        for entry, at in entries:
            yield from _entry_problems(entry, at)
            if is_within(entry["path"].lower(), rendered.lower()):
                message, hint = f"`{entry['path']}` is in `rendered`", "give `rendered` a folder of its own"
                yield Problem(("rendered",) if names_rendered else at, message, hint)
    if rendered == "." and not shared and not any(clusters):
        yield Problem(("rendered",), "`rendered` needs a folder of its own")


def _entries(section: Object, at: FieldPath) -> _Entries:
    return [(entry, (*at, "specs", index)) for index, entry in enumerate(section.get("specs", ()))]


def _entry_problems(entry: Object, at: FieldPath) -> Iterator[Problem]:
    if "*" not in entry["path"]:
        for field in ("name", "namespace", "namespaces", "dependsOn", "notify", "allow"):
            if FOLDER in str(entry.get(field)):
                yield Problem((*at, field), f"`{FOLDER}` needs a `*` in `path`", "write it like `teams/*`")
    elif FOLDER not in entry.get("name", FOLDER):
        yield Problem((*at, "name"), "each folder's app needs a name of its own", f"use `{FOLDER}` in it")
    if "allow" in entry and "namespaces" not in entry:
        yield Problem((*at, "allow"), "only an entry with `namespaces` has limits to lift", "remove `allow`")
    if "forEachTeam" in entry and entry.keys() & {"namespace", "namespaces"}:
        message = "a `forEachTeam` entry takes its namespaces from the teams"
        yield Problem((*at, "forEachTeam"), message, "remove `namespace` and `namespaces`")
    if "namespace" in entry and entry["namespace"] not in entry.get("namespaces", [entry["namespace"]]):
        yield Problem((*at, "namespace"), "the default namespace is not one of `namespaces`", "add it there")


def _overlaps(entries: _Entries, inherited: _Entries) -> Iterator[Problem]:
    """Entries that leave it unclear which app a file belongs to, or which app a name means."""
    shared = {entry["path"] for entry, _ in inherited}
    paths, names = set(shared), {entry.get("name", entry["path"]) for entry, _ in inherited}
    for entry, at in entries:
        path, name = entry["path"], entry.get("name") or entry["path"]
        if path in paths:
            yield Problem(at, f"`{path}` is listed twice", "keep one")
        elif name in names and FOLDER not in name:
            yield Problem((*at, "name"), f"two apps are named `{name}`", "give one of them another `name`")
        elif inner := [each for each in shared if is_within(each, path)]:
            message = f"this cluster's folder holds `{min(inner)}`, which all clusters share"
            yield Problem(at, message, "move that entry under this cluster")
        paths.add(path)
        names.add(name)
