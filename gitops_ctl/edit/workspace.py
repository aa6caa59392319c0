"""Edits to the working tree, which reach the disk together and are undone together."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from gitops_ctl.edit.yaml_text import YamlText
from gitops_ctl.git.links import Unreadable
from gitops_ctl.git.tree import WorkingTree
from gitops_ctl.load.atomic import replace_file
from gitops_ctl.load.recognition import flattened
from gitops_ctl.load.snapshot import Document
from gitops_ctl.model.diagnostics import Fatal, FieldPath, InvalidRepo


class _TreeWith(WorkingTree):
    """The working tree, with other contents for some files."""

    def __init__(self, root: Path, contents: Mapping[Path, bytes]) -> None:
        super().__init__(root)
        self._contents = {file.relative_to(root).as_posix(): data for file, data in contents.items()}

    def read(self, paths: Sequence[str]) -> Mapping[str, bytes | Unreadable]:
        found = super().read(paths)
        return {path: self._contents.get(self.real_path(path), data) for path, data in found.items()}


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.tree = WorkingTree(root)
        # By real path, since symlinks can give one file several names.
        self._originals: dict[Path, bytes] = {}
        self._edited: dict[Path, bytes] = {}

    @property
    def changed(self) -> list[str]:
        return sorted(file.relative_to(self.root).as_posix() for file in self._changes())

    @property
    def before(self) -> WorkingTree:
        return _TreeWith(self.root, self._originals)

    @property
    def after(self) -> WorkingTree:
        return _TreeWith(self.root, self._edited)

    def read(self, path: str) -> bytes:
        """With the edits so far."""
        file = (self.root / path).resolve()
        if file not in self._originals:
            data = self.tree.read([path])[path]
            if isinstance(data, Unreadable):
                raise Fatal(f"{path} cannot be read: {data.reason}")
            self._originals[file] = data
        return self._edited.get(file, self._originals[file])

    def text(self, path: str) -> YamlText:
        return YamlText(path, self.read(path))

    def write(self, path: str, data: bytes) -> None:
        self._edited[(self.root / path).resolve()] = data

    def source_of(self, document: Document) -> tuple[str, FieldPath]:
        """The file in which a document is written out, and its path there."""
        file, key = document.locate(()).file, document.key
        with suppress(InvalidRepo):  # such as a chart's template
            for path, obj in flattened(self.text(file).documents):
                match obj:
                    case {"kind": key.kind, "metadata": {"name": key.name, **metadata}}:
                        if metadata.get("namespace", key.namespace) == key.namespace:
                            return file, path
        raise Fatal(f"{key} is generated from {file}: edit it by hand")

    @contextmanager
    def saved(self) -> Iterator[None]:
        """Writes the edits, and restores the files if the block raises."""
        written = []
        try:
            for file in self._changes():
                _replace(file, self._edited[file])
                written.append(file)
            yield
        except BaseException:
            for file in written:
                _replace(file, self._originals[file])
            raise

    def _changes(self) -> list[Path]:
        return [file for file, data in self._edited.items() if data != self._originals[file]]


def _replace(file: Path, data: bytes) -> None:
    mode = file.stat().st_mode
    replace_file(file, data)
    file.chmod(mode)
