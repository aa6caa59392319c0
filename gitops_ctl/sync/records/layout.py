"""Which parts the present commit has, given the namespaces that exist."""

from collections.abc import Iterable, Mapping, Set

from gitops_ctl.api.app_status import AppRecord
from gitops_ctl.config.settings import App
from gitops_ctl.kube.cache import Cache
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.sync.records.file_index import FileIndex
from gitops_ctl.sync.records.parts import (
    HOME,
    Contents,
    Part,
    contents_of,
    file_of,
)


class Layout:
    """Splits again only the apps that a commit changes."""

    def __init__(self, cache: Cache, records: Mapping[Part, AppRecord]) -> None:
        self.snapshot: Snapshot | None = None  # the last that was not refused
        self.contents: dict[Part, Contents] = {}
        self._cache = cache
        self._records = records
        self._files: FileIndex | None = None
        self._versions: dict[str, str] = {}
        self._exists: dict[str, bool] = {}  # each namespace that `home` was asked about

    def home(self, namespace: str) -> str:
        if namespace not in self._exists:
            self._exists[namespace] = _is_open(self._cache.get(NAMESPACE.key("", namespace)))
        return namespace if self._exists[namespace] else HOME

    def note_namespace(self, name: str, obj: Object | None) -> bool:
        """Returns whether parts move, as they do to HOME when their namespace is deleted."""
        moves = self._exists.get(name, _is_open(obj)) != _is_open(obj)
        if moves:
            del self._exists[name]
            self._versions = {}
        return moves

    def update(self, snapshot: Snapshot, also: Set[str]) -> set[Part]:
        """Splits the changed apps, and those in `also`. Returns the parts whose contents are different."""
        self.snapshot = snapshot
        versions = {name: app.version for name, app in snapshot.apps.items()}
        apps = {name for name, _ in versions.items() ^ self._versions.items()} | also
        self._versions = versions
        if not apps:
            return set()
        self._files = None
        before = {
            part: self.contents.pop(part)
            for part in list(self.contents)
            if part.app in apps or part.app not in versions
        }
        after = contents_of(snapshot, apps, self.home)
        changed = {part for part in before.keys() | after.keys() if before.get(part) != after.get(part)}
        self.contents |= {part: after[part] if part in changed else before[part] for part in after}
        return changed

    def app(self, name: str) -> App | None:
        loaded = self.snapshot.apps.get(name) if self.snapshot else None
        return loaded.settings if loaded else None

    @property
    def files(self) -> FileIndex:
        """Made on first use after an `update`, so use it before the records are changed."""
        if self._files is None:
            excluded = self.snapshot.settings.excluded if self.snapshot else ()
            self._files = FileIndex(self.contents, self._records, excluded)
        return self._files

    def files_behind(self, keys: Iterable[Key]) -> set[str]:
        """Of the specs that make these objects, which may be in another namespace."""
        snapshot = self.snapshot
        if snapshot is None:
            return set()
        makers = {maker for key in keys for maker in snapshot.produced.get(key, ())}
        return {file_of(snapshot.declared[maker]) for maker in makers if maker in snapshot.declared}


def _is_open(namespace: Object | None) -> bool:
    return namespace is not None and not is_terminating(namespace)
