"""The files of one commit, read from Git's objects without a checkout."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import fsdecode
from pathlib import Path
from typing import NamedTuple

from gitops_ctl.git.history import Deepen, History
from gitops_ctl.git.links import DANGLING, SUBMODULE, TOO_MANY, EntryType, LinkedTree, Unreadable
from gitops_ctl.git.program import Git
from gitops_ctl.git.tree import MAX_FILE_BYTES, TOO_LARGE
from gitops_ctl.model.diagnostics import Fatal


class _Index(NamedTuple):
    blobs: dict[str, str]  # path to id
    links: dict[str, str]  # path to target
    submodules: set[str]
    folders: set[str]
    leaves: list[str]  # all but the folders, sorted


class CommitTree(LinkedTree):
    """A `Tree` of the folder `prefix` in a commit. A file's version is the id of its content."""

    def __init__(
        self,
        git_dir: Path,
        commit: str,
        prefix: str = "",
        git: Git | None = None,
        deepen: Deepen | None = None,
    ) -> None:
        super().__init__()
        self.commit = commit
        self.git_dir = git_dir
        self.prefix = f"{prefix.strip('/')}/".lstrip("/")
        self._git = git or Git()
        self.history = History(self._git, git_dir, commit, self.prefix, deepen)
        self._unreadable: dict[str, Unreadable] = {}

    def read(self, paths: Sequence[str]) -> Mapping[str, bytes | Unreadable]:
        found = {path: self._blob(path) for path in paths}
        contents = self._contents(blob for blob in found.values() if isinstance(blob, str))
        return {path: contents[blob] if isinstance(blob, str) else blob for path, blob in found.items()}

    def _blob(self, path: str) -> str | Unreadable:
        blobs = self._index.blobs
        real = path if path in blobs else self._unreadable.get(path) or self._resolve("", path, 0) or DANGLING
        return real if isinstance(real, Unreadable) else blobs.get(real) or Unreadable("is a directory")

    def _list(self, path: str, real: str | Unreadable, into: dict[str, str], via: tuple[str, ...]) -> None:
        blobs, links, _, folders, leaves = self._index
        if isinstance(real, str) and real in folders and via and self._linked_paths_left < 0:
            real = TOO_MANY
        if isinstance(real, Unreadable):
            self._unreadable[path], into[path] = real, ""
            return
        if real in blobs:
            into[path] = blobs[real]
            return
        shown, actual = path and f"{path}/", real and f"{real}/"
        # "0" is the character after "/".
        inside = leaves[bisect_left(leaves, actual) : bisect_left(leaves, f"{real}0")] if real else leaves
        self._linked_paths_left -= len(inside) if via else 0
        for leaf in inside:
            name = shown + leaf[len(actual) :]
            if leaf in blobs:
                into[name] = blobs[leaf]
            elif leaf in links:
                self._list_link(name, leaf, into, via)
            else:
                self._list(name, SUBMODULE, into, via)

    def _entry_type(self, real: str) -> EntryType:
        index = self._index
        if real in index.links:
            return EntryType.LINK
        if real in index.submodules:
            return EntryType.SUBMODULE
        return EntryType.FILE_OR_FOLDER if real in index.folders or real in index.blobs else EntryType.NOTHING

    def _target(self, link: str) -> str:
        return self._index.links[link]

    @cached_property
    def _index(self) -> _Index:
        listing = self._git.run(
            self.git_dir,
            *("--git-dir=.", "ls-tree", "-r", "-t", "-z", "--full-tree", "--end-of-options", self.commit),
            *filter(None, [self.prefix]),
        )
        by_mode: dict[str, dict[str, str]] = {"10": {}, "12": {}, "16": {}, "04": {}}
        start = len(self.prefix)
        for entry in listing.split("\0")[:-1]:
            details, _, path = entry.partition("\t")
            if len(path) > start:  # the folders on the way to the prefix are listed too
                by_mode[details[:2]][path[start:]] = details.rpartition(" ")[2]
        blobs, links, submodules, folders = by_mode.values()
        contents = self._contents(links.values())
        targets = {
            path: fsdecode(target) if isinstance(target := contents[blob], bytes) else "/"
            for path, blob in links.items()
        }
        return _Index(blobs, targets, set(submodules), {"", *folders}, sorted([*blobs, *links, *submodules]))

    def _contents(self, blobs: Iterable[str]) -> dict[str, bytes | Unreadable]:
        contents: dict[str, bytes | Unreadable] = {}
        wanted = list(dict.fromkeys(blobs))
        while rest := wanted[len(contents) :]:
            command = ("--git-dir=.", "cat-file", "--batch", "--buffer")
            with self._git.stream(self.git_dir, *command, request="\n".join([*rest, ""]).encode()) as output:
                for blob, header in zip(rest, output, strict=False):
                    size = header.split()[-1]
                    if not size.isdigit():
                        raise Fatal(f"{self.git_dir} lacks files of commit {self.commit}: run `git fsck`")
                    if int(size) > MAX_FILE_BYTES:
                        contents[blob] = TOO_LARGE
                        output.close()  # starting again is quicker than reading past it
                        break
                    contents[blob] = output.read(int(size))
                    output.read(1)
        return contents
