"""The repo's files as builds read them, and which of them an app may read."""

import posixpath
from collections.abc import Iterable, Mapping

from gitops_ctl.config.paths import readable, tidy_path
from gitops_ctl.config.settings import App
from gitops_ctl.git.links import Unreadable
from gitops_ctl.git.tree import Tree
from gitops_ctl.load.sources.build import BuildError, File
from gitops_ctl.model.diagnostics import Position


def joined(folder: str, relative: str) -> str:
    """The repo's path for one that is written in a file of this folder."""
    path = tidy_path(posixpath.join(folder, relative))
    if path.split("/")[0] in ("", "..") or not path.isprintable():
        raise BuildError(f"`{relative}` is outside the repo", "a build reads only the repo's own files")
    return path


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "."


def outranks(app: App, other: App) -> bool:
    """Whether the app may already write wherever the other one may."""
    return app.namespaces is None or (other.namespaces is not None and other.namespaces <= app.namespaces)


class Files:
    """One tree. A file that the last tree also had is not read again."""

    def __init__(self, tree: Tree, apps: Iterable[App] = (), last: "Files | None" = None) -> None:
        self._tree = tree
        self._apps = {app.path: app for app in apps}
        self._listings: dict[str, Mapping[str, str]] = {}
        self._files: dict[str, File | Unreadable] = {}
        self._last = last._files if last else {}

    def listing(self, path: str) -> Mapping[str, str]:
        if path not in self._listings:
            self._listings[path] = self._tree.files(path)
        return self._listings[path]

    def is_file(self, path: str) -> bool:
        return path in self._files or path in self.listing(path)

    def fetch(self, listing: Mapping[str, str]) -> None:
        """Reads these files in one go, which is much faster from a commit than one by one."""
        unread = []
        for path, version in listing.items():
            if path not in self._files:
                if version and isinstance(last := self._last.get(path), File) and last.version == version:
                    self._files[path] = last
                else:
                    unread.append(path)
        for path, data in self._tree.read(unread).items() if unread else ():
            if isinstance(data, Unreadable):
                self._files[path] = data
            else:
                self._files[path] = File(listing[path], data) if listing[path] else File.of(data)

    def file(self, path: str, reader: App) -> File:
        if not path.isprintable():
            raise BuildError("its name is not printable UTF-8 text", "rename it", Position(readable(path)))
        if reader.limited:
            self._check_access(path, reader)
        if path not in self._files:
            if not self.is_file(path):
                raise BuildError(
                    f"found no file at `{path}`", "check the path, and that the file is committed"
                )
            self.fetch(self.listing(path))
        if isinstance(file := self._files[path], Unreadable):
            raise BuildError(f"cannot be read: {file.reason}", at=Position(path))
        return file

    def folder(self, folder: str, reader: App) -> dict[str, File]:
        """Each file under the folder, by its path from there."""
        listing, start = self.listing(folder), 0 if folder == "." else len(folder) + 1
        self.fetch(listing)
        return {path[start:]: self.file(path, reader) for path in listing}

    def owner(self, path: str) -> App | None:
        while path not in self._apps and path != ".":
            path = folder_of(path)
        return self._apps.get(path)

    def _check_access(self, path: str, reader: App) -> None:
        owner = self.owner(self._tree.real_path(path) or ".") if self._apps else None
        if owner and owner.limited and not outranks(reader, owner):
            hint = "move what both need out of the limited apps' folders"
            raise BuildError(f"`{path}` belongs to another limited app, {owner.name}", hint)
