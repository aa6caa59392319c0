"""Which parts each file serves, and so which parts a commit touches. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import NamedTuple

from gitops_ctl.api.app_status import AppRecord
from gitops_ctl.git.history import CommitInfo
from gitops_ctl.sync.records.parts import DIGEST_LENGTH, Contents, Part, file_digest


class Footprint(NamedTuple):
    """Of one commit."""

    paths: Set[str]
    parts: Set[Part]
    is_common: bool  # it changes a file that is no one part's, like gitops.yaml or a base, and may affect any


class FileIndex:
    def __init__(
        self, contents: Mapping[Part, Contents], records: Mapping[Part, AppRecord], excluded: Iterable[str]
    ) -> None:
        """Only the records know what a deleted or unreadable file declared. `excluded` are folders."""
        self._now: dict[str, set[Part]] = defaultdict(set)  # by a file's digest
        self._recorded: dict[str, set[Part]] = defaultdict(set)
        self._folders: dict[str, set[Part]] = defaultdict(set, {folder: set() for folder in excluded})
        self._footprints: dict[str, Footprint] = {}
        for part, each in contents.items():
            if each.folder:
                self._folders[each.folder].add(part)
            for digest in each.file_digests:
                self._now[digest].add(part)
        for part, record in records.items():
            if record.path:
                self._folders[record.path].add(part)
            for digest in recorded_files(record):
                self._recorded[digest].add(part)

    def namespaces_of(self, app: str, path: str) -> set[str]:
        digest = file_digest(path)
        parts = self._now.get(digest) or self._recorded.get(digest, set())
        return {part.namespace for part in parts if part.app == app}

    def footprint(self, commit: CommitInfo) -> Footprint:
        if commit.revision not in self._footprints:
            parts, is_common = set[Part](), False
            for path in commit.paths or ():
                digest = file_digest(path)
                found = [index[digest] for index in (self._now, self._recorded) if digest in index]
                found += (self._folders[folder] for folder in _up_from(path) if folder in self._folders)
                parts.update(*found)
                is_common |= not found
            self._footprints[commit.revision] = Footprint(frozenset(commit.paths or ()), parts, is_common)
        return self._footprints[commit.revision]


def recorded_files(record: AppRecord) -> Iterator[str]:
    return (record.files[at : at + DIGEST_LENGTH] for at in range(0, len(record.files), DIGEST_LENGTH))


def _up_from(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield "."
