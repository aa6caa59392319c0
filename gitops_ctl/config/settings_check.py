"""Everything that can be wrong with gitops.yaml by itself."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any

from gitops_ctl.api.checking import checked
from gitops_ctl.api.hints import closest
from gitops_ctl.api.known_kinds import NAMESPACED
from gitops_ctl.api.names import DNS_LABEL, LABEL_RULE
from gitops_ctl.api.patch import Patch
from gitops_ctl.model.diagnostics import FieldPath, Problem

Check = Callable[[Any, FieldPath], Iterator[Problem]]

_LONGEST_NAME = 40
_APPROVAL = re.compile(r"[A-Z*][-A-Za-z0-9*]*(/[^/?\[\s]+){1,2}")


def tidy_path(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def is_within(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(f"{folder}/")


def settings_problems(written: Any) -> Iterator[Problem]:
    problems = list(_SETTINGS(written, ()))
    return iter(problems) if problems else _overlaps(written)


def _name(path: FieldPath) -> str:
    return next((f"`{step}`" for step in reversed(path) if isinstance(step, str)), "the settings")


def _record(fields: dict[str, Check], required: tuple[str, ...] = (), nullable: bool = True) -> Check:
    def check(value: Any, path: FieldPath) -> Iterator[Problem]:
        if not isinstance(value, dict):
            yield Problem(path, f"expected a mapping in {_name(path)}", f"its fields are {', '.join(fields)}")
            return
        meant = set()
        for name, item in value.items():
            if name not in fields:
                meant.add(near := closest(name, fields))
                hint = f"did you mean `{near}`?" if near else f"the fields here are {', '.join(fields)}"
                yield Problem((*path, name), f"unknown field `{name}`", hint)
            elif item is not None or not nullable:
                yield from fields[name](item, (*path, name))
        yield from (
            Problem(path, f"`{name}` is required") for name in required if name not in {*value, *meant}
        )

    return check


def _list(item: Check, may_be_empty: bool = True) -> Check:
    def check(value: Any, path: FieldPath) -> Iterator[Problem]:
        if not isinstance(value, list):
            yield Problem(path, f"{_name(path)} must be a list", "write it like `[a, b]`")
        elif not value and not may_be_empty:
            yield Problem(path, f"{_name(path)} cannot be empty")
        else:
            for index, each in enumerate(value):
                yield from item(each, (*path, index))

    return check


def _text(rule: Callable[[str], tuple[str, str] | None] = lambda text: None) -> Check:
    def check(value: Any, path: FieldPath) -> Iterator[Problem]:
        if not isinstance(value, str):
            hint = "quote it" if isinstance(value, int | float) else ""
            yield Problem(path, f"expected a string in {_name(path)}", hint)
        elif broken := rule(value):
            yield Problem(path, *broken)

    return check


def _flag(value: Any, path: FieldPath) -> Iterator[Problem]:
    if not isinstance(value, bool):
        yield Problem(path, f"{_name(path)} must be true or false", "write it without quotes")


def _label(longest: int) -> Check:
    broken = "this is not a valid name", f"{LABEL_RULE}, at most {longest}"
    return _text(lambda text: None if DNS_LABEL.fullmatch(text) and len(text) <= longest else broken)


def _inside_repo(text: str) -> tuple[str, str] | None:
    parts = tidy_path(text).lower().split("/")
    if not text or not text.isprintable() or re.search(r"[*?]", text):
        return "this is not a path", "name a folder or a file; there are no wildcards"
    if parts[0] in ("", "..") or ".git" in parts or re.match(r"[A-Za-z]:", text):
        return "this path is outside the repo's files", "write it relative to gitops.yaml"
    return None


def _approval(text: str) -> tuple[str, str] | None:
    if not _APPROVAL.fullmatch(text):
        return "this is not an approval", "write `Kind/name` or `Kind/namespace/name`; `*` matches any text"
    kind, *names = text.split("/")
    scopes = {namespaced for known, namespaced in NAMESPACED.items() if known.kind == kind}
    if scopes == {len(names) == 1} and kind in ("PersistentVolumeClaim", "PersistentVolume", "Namespace"):
        return f"this can match no {kind}", f"write `{kind}/{'namespace/' * (len(names) == 1)}name`"
    return None


def _operations(value: Any, path: FieldPath) -> Iterator[Problem]:
    _, problems = checked({"patch": value}, dict[str, Patch])
    return (problem._replace(path=path[:-1] + problem.path) for problem in problems)


def _entry(value: Any, path: FieldPath) -> Iterator[Problem]:
    return _LIMITED_ENTRY(value, path) if isinstance(value, dict) else _PATH(value, path)


def _clusters(value: Any, path: FieldPath) -> Iterator[Problem]:
    if not isinstance(value, dict):
        yield Problem(path, "`clusters` must be a mapping", "write it like `prod: {specs: [clusters/prod]}`")
        return
    for name, cluster in value.items():
        yield from _label(63)(name, (*path, name))
        yield from _CLUSTER({} if cluster is None else cluster, (*path, name))


_PATH = _text(_inside_repo)
_LIMITED_ENTRY = _record({"path": _PATH, "namespaces": _list(_label(63), False)}, ("path",), nullable=False)
_TARGET = _record(dict.fromkeys(("group", "kind", "namespace", "name"), _text()), ("kind",), nullable=False)
_PATCH = _record({"target": _TARGET, "patch": _operations}, ("target", "patch"), nullable=False)
_ADDITIVE = {
    "specs": _list(_entry),
    "patches": _list(_PATCH),
    "prune": _record({"allow": _list(_text(_approval))}),
}
_CLUSTER = _record({"context": _text(), **_ADDITIVE})
_SETTINGS = _record(
    {"name": _label(_LONGEST_NAME), "rendered": _PATH, "requireRendered": _flag, "clusters": _clusters}
    | _ADDITIVE
)


def _overlaps(written: dict[str, Any]) -> Iterator[Problem]:
    """Paths that would leave it unclear whose a file is."""
    rendered = tidy_path(written.get("rendered") or "rendered")
    shared = _paths(["specs"] if written.get("specs") is None else written["specs"], ())
    clusters = [
        _paths((cluster or {}).get("specs") or [], ("clusters", name))
        for name, cluster in (written.get("clusters") or {}).items()
    ]
    everywhere = {path for path, _ in shared}
    for paths in (shared, *clusters):
        seen = set() if paths is shared else set(everywhere)
        for path, at in paths:
            if is_within(path.lower(), rendered.lower()):
                hint = "give `rendered` a folder of its own"
                yield Problem(
                    ("rendered",) if "rendered" in written else at, f"`{path}` is in `rendered`", hint
                )
            elif path in seen:
                yield Problem(at, f"`{path}` is listed twice", "keep one")
            elif paths is not shared and (inner := [each for each in everywhere if is_within(each, path)]):
                hint = "move that entry under this cluster"
                yield Problem(
                    at, f"this cluster's folder holds `{min(inner)}`, which all clusters share", hint
                )
            seen.add(path)
    if rendered == "." and not shared and not any(clusters):
        yield Problem(("rendered",), "`rendered` needs a folder of its own")


def _paths(entries: list[Any], at: FieldPath) -> list[tuple[str, FieldPath]]:
    paths = (each if isinstance(each, str) else each["path"] for each in entries)
    return [(tidy_path(path), (*at, "specs", index)) for index, path in enumerate(paths)]
