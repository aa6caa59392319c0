"""Which parts the present commit has, and which files serve each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cached_property

from gitops_ctl.api.app_status import AppRecord
from gitops_ctl.config.settings import App
from gitops_ctl.kube.cache import Cache
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.sync.records.attribution import is_under
from gitops_ctl.sync.records.parts import (
    DIGEST_LENGTH,
    HOME,
    Contents,
    Part,
    contents_of,
    file_digest,
    file_of,
)


class Layout:
    """Splits again only the apps that a commit changes."""

    def __init__(self, cache: Cache, records: Mapping[Part, AppRecord]) -> None:
        self.snapshot: Snapshot | None = None  # the last that was not refused
        self.contents: dict[Part, Contents] = {}
        self._cache = cache
        self._records = records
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
        self.__dict__.pop("_parts_by_file", None)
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

    def namespaces_of_file(self, app: str, path: str) -> set[str]:
        return {part.namespace for part in self._parts_by_file.get(file_digest(path), ()) if part.app == app}

    def serves(self, part: Part, path: str) -> bool:
        """Whether the file declares objects of the part, or last did, or is in a limited app's folder."""
        app, record = self.app(part.app), self._records.get(part) or AppRecord()
        if folder := (app.path if app.limited else "") if app else record.path:
            return is_under(path, folder)
        contents = self.contents.get(part)
        return bool(contents and path in contents.files) or file_digest(path) in set(recorded_files(record))

    def files_behind(self, keys: Iterable[Key]) -> set[str]:
        """Of the specs that make these objects, which may be in another namespace."""
        snapshot = self.snapshot
        if snapshot is None:
            return set()
        makers = {maker for key in keys for maker in snapshot.produced.get(key, ())}
        return {file_of(snapshot.declared[maker]) for maker in makers if maker in snapshot.declared}

    def is_common(self, path: str) -> bool:
        """Whether the file is no one part's, like gitops.yaml, a chart or a base, and so may affect any."""
        if self.snapshot is None or file_digest(path) in self._parts_by_file:
            return False
        settings = self.snapshot.settings
        others = (*settings.excluded, *(app.path for app in settings.specs if app.limited))
        return not any(is_under(path, folder) for folder in others)

    @cached_property
    def _parts_by_file(self) -> Mapping[str, set[Part]]:
        """By digest. Only the records know what an unreadable file declared."""
        now, recorded = defaultdict(set), defaultdict(set)
        for part, contents in self.contents.items():
            for each in contents.file_digests:
                now[each].add(part)
        for part, record in self._records.items():
            for each in recorded_files(record):
                recorded[each].add(part)
        return {**recorded, **now}


def recorded_files(record: AppRecord) -> Iterator[str]:
    return (record.files[at : at + DIGEST_LENGTH] for at in range(0, len(record.files), DIGEST_LENGTH))


def _is_open(namespace: Object | None) -> bool:
    return namespace is not None and not is_terminating(namespace)
