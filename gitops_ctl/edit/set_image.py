"""`set-image`: one version for every use of an image's repository under some paths."""

import os
import re
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from gitops_ctl.api.kinds import RELEASE
from gitops_ctl.api.names import as_label
from gitops_ctl.config.settings import SETTINGS_FILE, read_settings
from gitops_ctl.edit.image_reference import ImageReference
from gitops_ctl.edit.image_uses import Use, uses
from gitops_ctl.edit.release_refs import HOLDER_KINDS, Move, repoint
from gitops_ctl.edit.workspace import Workspace
from gitops_ctl.edit.yaml_text import with_values_set
from gitops_ctl.load import sops
from gitops_ctl.load.listing import KUSTOMIZATION_NAMES, is_spec
from gitops_ctl.load.loader import Loader
from gitops_ctl.load.snapshot import Document, Snapshot
from gitops_ctl.model.diagnostics import Diagnostic, Fatal, InvalidRepo, Position
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.render.release_binding import release_key


def wanted_image(text: str) -> ImageReference:
    if not (image := ImageReference.parse(text)):
        # The text is not repeated: a pasted URL can hold a password.
        raise Fatal("IMAGE must be a lower-case name with a version, such as ghcr.io/shop/api:1.4")
    if not image.version:
        raise Fatal(f"{image.repository} has no version: add a tag or a digest, as in {image.repository}:1.4")
    return image


def set_image(
    workspace: Workspace, snapshots: Sequence[Snapshot], image: ImageReference, paths: Sequence[str]
) -> list[Diagnostic]:
    """Makes the edits. Returns a warning for each line under the paths that still has another version."""
    named = [_in_repo(workspace.root, path) for path in paths]
    files = {file for path in named or ["."] for file in _files(workspace, path)}
    word = image.repository.rpartition("/")[2]
    mentioning = sorted(file for file in files if word in _decoded(workspace, file))
    found = [_set_in_file(workspace, file, image, is_named=file in named) for file in mentioning]
    moves = []
    successors: dict[Position, str] = {}  # by where the old Release is written: clusters can share it
    for snapshot in snapshots:
        specs = {
            key: each.body["spec"] for key, each in snapshot.documents.items() if key.group_kind == RELEASE
        }
        for holder, release in _bound_elsewhere(snapshot, files, image):
            if (place := release.locate(())) not in successors:
                successors[place] = _release_with(workspace, release, image, specs).name
            _check_patches(snapshot, release.key, successors[place])
            moves.append(Move(snapshot, holder, successors[place]))
    repoint(workspace, snapshots, moves)
    missed = [each for file in mentioning for each in _other_versions(workspace, file, image)]
    if not any(found) and not moves:
        where = ", ".join(named) or "this repo"
        hint = f"; {missed[0].position} names it, but must be edited by hand" if missed else ""
        raise Fatal(f"found no use of {image.repository} in {where}{hint or ': see `gitops-ctl versions`'}")
    _check_builds(
        workspace, image, {file for file, is_used in zip(mentioning, found, strict=True) if is_used}
    )
    return missed


def _check_builds(workspace: Workspace, image: ImageReference, files: Set[str]) -> None:
    """Raises Fatal if an edited kustomization still yields another version of the image."""
    if not any(file.endswith(KUSTOMIZATION_NAMES) for file in files):
        return
    clusters: list[str | None] = [*read_settings(workspace.tree).clusters]
    for cluster in clusters or [None]:
        for key, document in Loader(cluster).load(workspace.after).documents.items():
            if not document.source or document.file not in files:
                continue
            if with_values_set(document.body, dict(uses(document.body, image))) != document.body:
                raise Fatal(
                    f"{key} would keep its image, which {document.file} does not set. "
                    "Kustomize's `images` reach only containers, so a Website needs a patch."
                )


def _in_repo(root: Path, path: str) -> str:
    if not (root / path).exists():
        raise Fatal(f"{path} does not exist")
    if not (real := Path(os.path.realpath(root / path))).is_relative_to(root):
        raise Fatal(f"{path} is outside the repo")
    return real.relative_to(root).as_posix()


def _files(workspace: Workspace, path: str) -> Iterator[str]:
    rendered = read_settings(workspace.tree).rendered
    if Path(path).is_relative_to(rendered):
        raise Fatal(f"{rendered}/ is generated: name the specs that it comes from")
    for file in workspace.tree.files(path):
        is_yaml = is_spec(file) or file.endswith(KUSTOMIZATION_NAMES)
        is_hidden = "/." in f"/{file}".removeprefix(f"/{path}")
        if is_yaml and not is_hidden and not file.startswith(f"{rendered}/"):
            yield file


def _decoded(workspace: Workspace, file: str) -> str:
    """Good enough to search for an image's name, in UTF-16 too. An unreadable file has none."""
    with suppress(Fatal):
        return workspace.read(file).replace(b"\0", b"").decode("latin-1")
    return ""


def _set_in_file(workspace: Workspace, file: str, image: ImageReference, *, is_named: bool) -> bool:
    """Whether the file uses the image."""
    try:
        text = workspace.text(file)
    except InvalidRepo:  # such as a chart's template
        return False
    # A change anywhere in a SOPS file would break its MAC.
    if any(isinstance(each, dict) and sops.is_encrypted(each) for each in text.documents):
        return False
    name = Path(file).name
    whole = is_named or file == SETTINGS_FILE or name in KUSTOMIZATION_NAMES or "values" in name
    found: list[Use] = [
        use
        for number, document in enumerate(text.documents)
        if whole or _is_manifest_or_patch(document)
        for use in uses(document, image, (number,))
    ]
    if found:
        workspace.write(file, text.with_values(dict(found)))
    return bool(found)


def _is_manifest_or_patch(document: Any) -> bool:
    match document:
        case {"apiVersion": _, "kind": _} | [{"op": _}, *_]:
            return True
    return False


def _other_versions(workspace: Workspace, file: str, image: ImageReference) -> Iterator[Diagnostic]:
    pattern = re.compile(rf"(?<![\w./-])[\w./:-]*{re.escape(image.short_repository)}[:@][\w.:@-]+", re.ASCII)
    for number, line in enumerate(_decoded(workspace, file).split("\n"), 1):
        for found in pattern.finditer(line.partition(" #")[0]) if not line.lstrip().startswith("#") else ():
            if (other := image.same_repository(found[0])) and other.version != image.version:
                message = f"{found[0]} was left as it is"
                hint = "if it is this image, edit it by hand"
                yield Diagnostic(Position(file, number, found.start() + 1), message, hint, "warning")


def _bound_elsewhere(
    snapshot: Snapshot, files: Set[str], image: ImageReference
) -> Iterator[tuple[Document, Document]]:
    """Each binding or Profile in the files that runs the image through a Release outside them."""
    for key, holder in snapshot.documents.items():
        release = key.group_kind in HOLDER_KINDS and snapshot.documents.get(release_key(holder.body))
        if (
            release
            and any(uses(release.body, image))
            and holder.locate(()).file in files
            and release.locate(()).file not in files
        ):
            yield holder, release


def _check_patches(snapshot: Snapshot, release: Key, successor: str) -> None:
    for patch in snapshot.settings.patches:
        if patch.matches(release) and not patch.matches(release._replace(name=successor)):
            raise Fatal(f"{SETTINGS_FILE} patches {release} by name, so a copy would lose that patch")


def _release_with(
    workspace: Workspace, release: Document, image: ImageReference, specs: dict[Key, Object]
) -> Key:
    """A Release like this one but for the image. If `specs` has none, one is added there and to the file.

    Other Targets may run the old Release, so it stays as it is.
    """
    spec = with_values_set(release.body, dict(uses(release.body, image)))["spec"]
    for key in (release.key, *specs):
        if key.namespace == release.key.namespace and specs[key] == spec:
            return key
    version = as_label(image.tag or image.digest[7:19])
    stem = f"{spec['uniqueName']}-{version}".rstrip("-")
    keys = (release.key._replace(name=f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    key = next(each for each in keys if each not in specs)
    file, path = workspace.source_of(release)
    if len(path) > 1:
        raise Fatal(f"{release.key} is an item of a List in {file}: add the new Release by hand")
    text, number = workspace.text(file), int(path[0])
    values = {**dict(uses(text.documents[number], image, path)), (*path, "metadata", "name"): key.name}
    workspace.write(file, text.with_copy(number, values))
    specs[key] = spec
    return key
