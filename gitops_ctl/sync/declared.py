"""What the present commit wants."""

from collections import Counter
from collections.abc import Mapping, Set
from functools import cached_property

from gitops_ctl.load.snapshot import Document, Snapshot
from gitops_ctl.model.identity import GroupKind, Key


class Declared:
    """What one commit declares. A document that the commit breaks goes on being enforced as it last was."""

    def __init__(
        self, snapshot: Snapshot, before: "Declared | None", dropped: Set[Key] = frozenset()
    ) -> None:
        self.snapshot = snapshot
        self.is_outdated = False
        earlier: Mapping[Key, Document] = before.documents if before else {}
        kept = {
            key: earlier[key]
            for key in earlier.keys() - snapshot.documents.keys() - dropped
            if key in snapshot.faulty
            or (self.is_unreadable(key, earlier[key].app.name) and key not in snapshot.produced)
        }
        self.documents: Mapping[Key, Document] = (
            {**kept, **snapshot.documents} if kept else snapshot.documents
        )

    def outdate(self) -> None:
        """A newer commit was refused, and may want back what this one drops: nothing more is pruned."""
        self.is_outdated = True

    def wants(self, key: Key) -> bool:
        return self.snapshot.wants(key)

    def is_unreadable(self, key: Key, app: str | None = None) -> bool:
        """Whether a file that could not be read may be the one that declares this object."""
        return self.snapshot.may_hide(key, app)

    @cached_property
    def count_by_app(self) -> Counter[str]:
        return Counter(document.app.name for document in self.documents.values())

    @cached_property
    def unadoptable(self) -> set[Key]:
        """The children that a limited app's specs may make, but not take over."""
        return {child for children in self.snapshot.unadoptable.values() for child in children}

    @cached_property
    def kinds(self) -> set[GroupKind]:
        return {key.group_kind for key in self.documents}

    @cached_property
    def namespaces(self) -> dict[str, Key]:
        return self.snapshot.namespaces()
