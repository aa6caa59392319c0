"""Pointing a ReleaseBinding or a Profile at another Release."""

from gitops_ctl.api.kinds import BINDING, PROFILE
from gitops_ctl.config.settings import SETTINGS_FILE
from gitops_ctl.edit.workspace import Workspace
from gitops_ctl.load.snapshot import Document, Snapshot
from gitops_ctl.model.diagnostics import FieldPath

HOLDER_KINDS = (BINDING, PROFILE)

_FIELD = ("spec", "releaseRef", "name")


def place_of_ref(workspace: Workspace, snapshot: Snapshot, holder: Document) -> tuple[str, FieldPath]:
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


def point_at(workspace: Workspace, snapshot: Snapshot, holder: Document, release: str) -> None:
    file, path = place_of_ref(workspace, snapshot, holder)
    workspace.write(file, workspace.text(file).with_values({path: release}))
