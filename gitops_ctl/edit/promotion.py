"""`promote`: pointing one binding or Profile at the Release that another runs."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from gitops_ctl.api.hints import closest
from gitops_ctl.api.kinds import RELEASE
from gitops_ctl.edit.release_refs import HOLDER_KINDS, Move, repoint
from gitops_ctl.edit.workspace import Workspace
from gitops_ctl.load.snapshot import Document, Snapshot
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import GroupKind
from gitops_ctl.render.release_binding import release_key


class _Match(NamedTuple):
    snapshot: Snapshot
    document: Document

    @property
    def release(self) -> Document:
        """The Release that the document is, or names. A valid repo declares it."""
        if self.document.key.group_kind == RELEASE:
            return self.document
        return self.snapshot.documents[release_key(self.document.body)]

    def __str__(self) -> str:
        cluster = self.snapshot.settings.cluster
        return f"{cluster}:{self.document.key}" if cluster else str(self.document.key)


def promote(workspace: Workspace, snapshots: Sequence[Snapshot], source: str, destination: str) -> None:
    origin, *others = _find(snapshots, source, (*HOLDER_KINDS, RELEASE))
    release = origin.release
    for other in others:
        if other.release.body["spec"] != release.body["spec"] or other.release.key != release.key:
            raise Fatal(f"{origin} and {other} run different Releases: name one of them as FROM")
    holders = _find(snapshots, destination, HOLDER_KINDS)
    for holder in holders:
        _check_release(release, holder)
    repoint(workspace, snapshots, [Move(*holder, release.key.name) for holder in holders])


def _find(snapshots: Sequence[Snapshot], text: str, kinds: Collection[GroupKind]) -> list[_Match]:
    """The one object that `[CLUSTER:][KIND/[NAMESPACE/]]NAME` means, in each cluster that has it."""
    cluster, _, name = text.rpartition(":")
    *qualifiers, name = name.split("/")
    candidates = [
        _Match(snapshot, document)
        for snapshot in snapshots
        for key, document in snapshot.documents.items()
        if key.group_kind in kinds
    ]
    found = [
        each
        for each in candidates
        if (key := each.document.key).name == name
        and cluster in ("", each.snapshot.settings.cluster)
        and [word.lower() for word in qualifiers] == [key.kind.lower(), key.namespace][: len(qualifiers)]
    ]
    if not found:
        named = [str(each) for each in candidates if each.document.key.name == name]
        near = closest(text, named or map(str, candidates)) or next(iter(named), None)
        hint = f"did you mean {near}?" if near else "write it as [CLUSTER:]Kind/namespace/name"
        what = "binding, Profile or Release" if RELEASE in kinds else "binding or Profile"
        raise Fatal(f"the repo declares no {what} {text!r}: {hint}")
    if len({each.document.key for each in found}) > 1:
        raise Fatal(f"{text!r} is ambiguous: write one of {', '.join(map(str, found))}")
    return found


def _check_release(release: Document, holder: _Match) -> None:
    """The holder names its Release in its own namespace and cluster, where the name must mean the same."""
    key = release.key._replace(namespace=holder.document.key.namespace)
    if (local := holder.snapshot.documents.get(key)) is None:
        raise Fatal(f"{holder} needs {key}: copy it from {release.locate(()).file}, or share that file")
    # One declaration can still differ between clusters, through their patches.
    if local.body["spec"] != release.body["spec"] and local.locate(()) != release.locate(()):
        raise Fatal(f"{key} at {local.locate(())} differs from the one to promote, at {release.locate(())}")
    old, new = holder.release.body["spec"]["uniqueName"], release.body["spec"]["uniqueName"]
    if old != new:
        raise Fatal(f"{holder} runs the site {old}, and {release.key} is a version of {new}")
