"""The CRDs that `gitops-ctl schemas` saved in the repo, for custom kinds that the repo does not define."""

from collections.abc import Mapping, Set
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from gitops_ctl.api.known_kinds import NAMESPACED
from gitops_ctl.git.tree import Tree
from gitops_ctl.load.recognition import definition
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.builtin import CRD
from gitops_ctl.model.diagnostics import Diagnostic, Fatal, InvalidRepo, Position
from gitops_ctl.model.identity import GroupKind, Object

_FOLDER = ".schemas/crds"  # hidden, so that no app reads it; `init` keeps the editor's schema beside it
_PROSE = ("description", "example", "externalDocs", "title")
_VALUES = ("default", "enum")


def folder(cluster: str | None) -> str:
    return f"{_FOLDER}/{cluster}" if cluster else _FOLDER


def saved_files(tree: Tree, cluster: str | None) -> dict[str, str]:
    """The path and version of each saved file."""
    home = folder(cluster)
    found = tree.files(home).items()
    return {
        path: version for path, version in found if path.rpartition("/")[0] == home and path.endswith(".json")
    }


def read_crds(tree: Tree, cluster: str | None) -> dict[GroupKind, Object]:
    """Raises InvalidRepo if a file is damaged, because a wrong scope would change its objects' keys."""
    crds = {}
    paths = sorted(saved_files(tree, cluster))
    for path, data in tree.read(paths).items() if paths else ():
        crd = None
        with suppress(ValueError, TypeError, RecursionError):
            crd = msgspec.json.decode(data.decode("utf-8-sig") if isinstance(data, bytes) else "")
        if crd is None or (defined := definition(crd)) is None:
            hint = "delete it, and run `gitops-ctl schemas` again"
            raise InvalidRepo([Diagnostic(Position(path), "this is not a saved schema", hint)])
        crds[defined[0]] = crd
    return crds


def undefined_kinds(snapshot: Snapshot) -> set[GroupKind]:
    """The custom kinds that the repo uses, and has no CRD for."""
    crds = (document.body for key, document in snapshot.documents.items() if key.group_kind == CRD)
    defined = {found[0] for crd in crds if (found := definition(crd))}
    return {key.group_kind for key in (*snapshot.objects, *snapshot.faulty)} - NAMESPACED.keys() - defined


def save(root: Path, cluster: str | None, crds: Mapping[GroupKind, Object], unused: Set[GroupKind]) -> None:
    home = root / folder(cluster)
    paths = {kind: home / f"{kind}.json".lower().replace("/", "_") for kind in (*crds, *unused)}
    if any(path.resolve() != root.resolve() / path.relative_to(root) for path in paths.values()):
        raise Fatal(f"{folder(cluster)} has a symlink, which is not written through: remove it")
    for kind, path in paths.items():
        if kind in crds:
            home.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_file_content(crds[kind]))
        else:
            path.unlink(missing_ok=True)


def _file_content(crd: Object) -> bytes:
    """The parts of a live CRD that `validate` reads, as byte-stable JSON."""
    spec = crd["spec"]
    versions = [
        {"name": each["name"], "served": True, "schema": _without_prose(each["schema"])}
        for each in spec["versions"]
        if each["served"]
    ]
    saved = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": crd["metadata"]["name"]},
        "spec": {
            "group": spec["group"],
            "names": spec["names"],
            "scope": spec["scope"],
            "versions": versions,
        },
    }
    return msgspec.json.format(msgspec.json.encode(saved, order="sorted"), indent=1) + b"\n"


def _without_prose(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_prose(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {name: each for name, each in schema.items() if name not in _PROSE}
    for name, each in kept.items():
        if name == "properties":  # a field may itself be named `description`
            kept[name] = {field: _without_prose(inner) for field, inner in each.items()}
        elif name not in _VALUES:
            kept[name] = _without_prose(each)
    return kept
