"""What the present commit wants."""

from collections.abc import Mapping
from functools import cached_property

from gitops_ctl.load.snapshot import Document, Scope, Snapshot
from gitops_ctl.model.deletion import is_namespace
from gitops_ctl.model.identity import GroupKind, Key


def in_scope(key: Key, scope: Scope) -> bool:
    return scope is None or (key.name if is_namespace(key) else key.namespace) in scope


class Declared:
    """One commit's wishes. A document that the commit breaks goes on being enforced as it last was."""

    def __init__(self, snapshot: Snapshot, before: "Declared | None") -> None:
        self.snapshot = snapshot
        self.is_outdated = False  # a newer commit was refused, and may want back what this one drops
        earlier: Mapping[Key, Document] = before.documents if before else {}
        kept = {
            key: earlier[key]
            for key in earlier.keys() - snapshot.documents.keys()
            if key in snapshot.faulty or (self.is_unreadable(key) and key not in snapshot.produced)
        }
        self.documents: Mapping[Key, Document] = (
            {**kept, **snapshot.documents} if kept else snapshot.documents
        )

    def wants(self, key: Key) -> bool:
        snapshot = self.snapshot
        return key in snapshot.documents or key in snapshot.produced or key in snapshot.faulty

    def is_unreadable(self, key: Key) -> bool:
        """Whether a file that could not be read may be the one that declares this object."""
        return any(in_scope(key, scope) for scope in self.snapshot.unreadable)

    @cached_property
    def kinds(self) -> set[GroupKind]:
        return {GroupKind(*kind) for kind in {key.group_kind for key in self.documents}}

    @cached_property
    def namespaces(self) -> dict[str, Key]:
        """Each namespace in use, with one of the objects in it."""
        snapshot = self.snapshot
        return {
            key.namespace: key
            for keys in (snapshot.produced, snapshot.faulty, snapshot.documents)
            for key in keys
        }
