"""Pointing a ReleaseBinding or a Profile at another Release."""

from collections.abc import Sequence
from typing import NamedTuple

from gitops_ctl.api.kinds import BINDING, PROFILE
from gitops_ctl.config.settings import SETTINGS_FILE
from gitops_ctl.edit.workspace import Workspace
from gitops_ctl.load.loader import Loader
from gitops_ctl.load.snapshot import Document, Snapshot
from gitops_ctl.model.diagnostics import Fatal, FieldPath
from gitops_ctl.render.release_binding import release_key

HOLDER_KINDS = (BINDING, PROFILE)

_FIELD = ("spec", "releaseRef", "name")


class Move(NamedTuple):
    snapshot: Snapshot
    holder: Document
    release: str


def repoint(workspace: Workspace, snapshots: Sequence[Snapshot], moves: Sequence[Move]) -> None:
    """Raises Fatal unless the edits move these holders and no others, in any cluster."""
    for snapshot, holder, release in moves:
        file, path = _place_of_ref(workspace, snapshot, holder)
        workspace.write(file, workspace.text(file).with_values({path: release}))
    wanted = {(move.snapshot.settings.cluster, move.holder.key): move.release for move in moves}
    for snapshot in snapshots if moves else ():
        cluster = snapshot.settings.cluster
        for key, after in Loader(cluster).load(workspace.after).documents.items():
            if key.group_kind not in HOLDER_KINDS or key not in snapshot.documents:
                continue
            name, before = f"{cluster}:{key}" if cluster else key, snapshot.documents[key]
            if release_key(after.body).name == wanted.get((cluster, key), release_key(before.body).name):
                continue
            if (cluster, key) in wanted:
                raise Fatal(f"{before.file} overrides the releaseRef of {name}: edit it by hand")
            raise Fatal(
                f"{name} would move too, since it shares the releaseRef in {before.locate(()).file}: "
                "give each a file or a patch of its own"
            )


def _place_of_ref(workspace: Workspace, snapshot: Snapshot, holder: Document) -> tuple[str, FieldPath]:
    """The file and field that name the holder's Release: its own, or the last patch that overwrites it."""
    settings = snapshot.settings
    for patch in reversed([each for each in settings.patches if each.matches(holder.key)]):
        for index, operation in reversed(list(enumerate(patch.operations))):
            written = tuple(operation["path"].split("/")[1:])
            if operation["op"] in ("add", "replace") and written == _FIELD[: len(written)]:
                value = (settings.document, *patch.at, "patch", index, "value")
                return SETTINGS_FILE, (*value, *_FIELD[len(written) :])
    file, path = workspace.source_of(holder)
    return file, (*path, *_FIELD)
