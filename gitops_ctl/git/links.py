"""Following symlinks by one set of rules, so that a working tree and its commit hold the same files."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

MOST_LINKS = 8  # on the way to one file
# A few links to folders of links multiply: ten at each of eight levels list one file 10**8 times.
MOST_LINKED_PATHS = 200_000


class Unreadable(NamedTuple):
    """Stands for a file, or a whole folder, whose content cannot be had."""

    reason: str  # completes "cannot be read: ..."


SUBMODULE = Unreadable("it is a Git submodule, whose files are not part of this repo")
DANGLING = Unreadable("it is a symlink to nothing")
OUTSIDE = Unreadable("it is a symlink that leaves the repo")
LOOP = Unreadable("it is a symlink that leads back to itself")
TOO_MANY = Unreadable(f"symlinks to folders add over {MOST_LINKED_PATHS:,} paths")


class EntryType(Enum):
    NOTHING = auto()
    LINK = auto()
    SUBMODULE = auto()
    FILE_OR_FOLDER = auto()


class LinkedTree(ABC):
    """A tree that follows symlinks. A `real` path has none; `via` lists the folders of those followed."""

    def __init__(self) -> None:
        self._followed: dict[tuple[str, int], str | Unreadable] = {}
        self._linked_paths_left = 0

    @abstractmethod
    def _entry_type(self, real: str) -> EntryType: ...

    @abstractmethod
    def _target(self, link: str) -> str:
        """With forward slashes, and one in front if it is absolute."""

    @abstractmethod
    def _list(
        self, path: str, real: str | Unreadable, into: dict[str, str], via: tuple[str, ...]
    ) -> None: ...

    def files(self, folder: str) -> Mapping[str, str]:
        folder = "" if folder == "." else folder
        listing: dict[str, str] = {}
        self._linked_paths_left, self._followed = MOST_LINKED_PATHS, {}
        if (real := self._resolve("", folder, 0)) is not None:
            self._list(folder, real, listing, ())
        return listing

    def real_path(self, path: str) -> str:
        real = self._resolve("", path, 0)
        return real if isinstance(real, str) else path

    def _list_link(self, path: str, link: str, into: dict[str, str], via: tuple[str, ...]) -> None:
        target, trail = self._follow(link, 0), (*via, link[: link.rfind("/") + 1])
        leads_back = target == "" or any(folder.startswith(f"{target}/") for folder in trail)
        self._list(path, LOOP if leads_back or len(trail) > MOST_LINKS else target, into, trail)

    def _resolve(self, start: str, path: str, depth: int) -> str | Unreadable | None:
        """The real path, from the folder `start`. None if there is nothing at it."""
        real = start
        for part in path.split("/"):
            if part == ".git" or (part == ".." and not real):
                return OUTSIDE
            if part == "..":
                real = real.rpartition("/")[0]
            elif part not in ("", "."):
                real = f"{real}/{part}" if real else part
                match self._entry_type(real):
                    case EntryType.NOTHING:
                        return None
                    case EntryType.SUBMODULE:
                        return SUBMODULE
                    case EntryType.LINK:
                        if isinstance(target := self._follow(real, depth), Unreadable):
                            return target
                        real = target
        return real

    def _follow(self, link: str, depth: int) -> str | Unreadable:
        if (link, depth) not in self._followed:
            target = self._target(link)
            if target.startswith("/"):
                return OUTSIDE
            if depth >= MOST_LINKS:
                return LOOP
            real = self._resolve(link.rpartition("/")[0], target, depth + 1)
            self._followed[link, depth] = DANGLING if real is None else real
        return self._followed[link, depth]
