"""Looking into a chart's files, of which some are archives of other charts."""

import gzip
import io
import tarfile
import zlib
from collections.abc import Callable, Iterator

from gitops_ctl.load.sources.build import BuildError

MAX_UNPACKED_BYTES = 100 * 2**20  # Helm's own limit for a chart
_DEEPEST = 8


class _Unpacker:
    """Counts all that is unpacked from one file, however deeply its archives are nested."""

    def __init__(self) -> None:
        self._room = MAX_UNPACKED_BYTES

    def members(self, path: str, archive: bytes, depth: int) -> list[tuple[str, bytes]]:
        try:
            unpacked = gzip.GzipFile(fileobj=io.BytesIO(archive)).read(self._room + 1)
            self._room -= len(unpacked)
            if self._room < 0 or depth > _DEEPEST:
                raise BuildError(f"`{path}` unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB")
            with tarfile.open(fileobj=io.BytesIO(unpacked), mode="r:") as tar:
                return [(m.name, unpacked[m.offset_data : m.offset_data + m.size]) for m in tar if m.isreg()]
        except (OSError, EOFError, tarfile.TarError, zlib.error):
            raise BuildError(f"`{path}` is not a chart's archive") from None

    def contents(self, path: str, data: bytes, depth: int = 0) -> Iterator[tuple[str, bytes]]:
        if not _is_chart_archive(path):
            yield path, data
            return
        for name, inner in self.members(path, data, depth):
            yield from self.contents(name, inner, depth + 1)

    def edited(self, path: str, data: bytes, edit: Callable[[bytes], bytes], depth: int = 0) -> bytes:
        if not _is_chart_archive(path):
            return edit(data)
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as tar:
            for name, inner in self.members(path, data, depth):
                content, member = self.edited(name, inner, edit, depth + 1), tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        return gzip.compress(packed.getvalue(), compresslevel=1)


def _is_chart_archive(path: str) -> bool:
    return path.endswith(".tgz") and path.split("/")[-2:-1] in ([], ["charts"])


def contents(path: str, data: bytes) -> Iterator[tuple[str, bytes]]:
    """The file itself, or each file in it if it is an archive."""
    return _Unpacker().contents(path, data)


def edited(path: str, data: bytes, edit: Callable[[bytes], bytes]) -> bytes:
    """The file with the edit made to each of its `contents`."""
    return _Unpacker().edited(path, data, edit)
