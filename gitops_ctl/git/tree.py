"""A repo's files, from a folder on disk or from a commit. Nothing outside the repo is ever read."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from gitops_ctl.git.links import DANGLING, SUBMODULE, TOO_MANY, EntryType, LinkedTree, Unreadable

MAX_FILE_BYTES = 32 * 2**20
TOO_LARGE = Unreadable(f"it is over the limit of {MAX_FILE_BYTES // 2**20} MiB for one file")


class Tree(Protocol):
    def files(self, folder: str) -> Mapping[str, str]:
        """Each file at or under this path ("." is the whole repo), with its version, or "" if unknown."""

    def read(self, paths: Sequence[str]) -> Mapping[str, bytes | Unreadable]:
        """The content of paths that `files` gave."""

    def real_path(self, path: str) -> str:
        """Where the path leads once its symlinks are followed, or the path itself if it leads nowhere."""


class WorkingTree(LinkedTree):
    """The files on disk. A symlink is followed only if it would also work in another checkout."""

    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root = f"{root.resolve()}/"
        self._found: dict[str, str | Unreadable] = {}  # where each listed path really is

    def read(self, paths: Sequence[str]) -> Mapping[str, bytes | Unreadable]:
        return {path: self._read(path) for path in paths}

    def _read(self, path: str) -> bytes | Unreadable:
        real = self._found[path] if path in self._found else self._resolve("", path, 0) or DANGLING
        if isinstance(real, Unreadable):
            return real
        try:
            with open(self._root + real, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib doubles the cost)
                return TOO_LARGE if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES else file.readall()
        except OSError as error:
            return Unreadable(str(error.strerror).lower())

    def _list(self, path: str, real: str | Unreadable, into: dict[str, str], via: tuple[str, ...]) -> None:
        entries: list[os.DirEntry[str]] = []
        if isinstance(real, str):
            try:
                entries = list(os.scandir(self._root + real))
            except NotADirectoryError:
                self._found[path], into[path] = real, ""
                return
            except OSError as error:
                real = Unreadable(str(error.strerror).lower())
        if real and any(entry.name == ".git" for entry in entries):
            real = SUBMODULE
        elif via and entries and self._linked_paths_left < 0:
            real = TOO_MANY
        if isinstance(real, Unreadable):
            self._found[path], into[path] = real, ""
            return
        self._linked_paths_left -= len(entries) if via else 0
        shown, actual = path and f"{path}/", real and f"{real}/"
        for entry in entries:
            name = entry.name
            if name == ".git":
                continue
            if entry.is_symlink():
                self._list_link(shown + name, actual + name, into, via)
            elif entry.is_file():
                self._found[shown + name], into[shown + name] = actual + name, ""
            elif entry.is_dir():
                self._list(shown + name, actual + name, into, via)

    def _entry_type(self, real: str) -> EntryType:
        if not os.path.lexists(self._root + real):
            return EntryType.NOTHING
        if Path(self._root + real).is_symlink():
            return EntryType.LINK
        return (
            EntryType.SUBMODULE if os.path.lexists(f"{self._root}{real}/.git") else EntryType.FILE_OR_FOLDER
        )

    def _target(self, link: str) -> str:
        target = Path(self._root + link).readlink()
        return "/" if target.anchor else target.as_posix()
