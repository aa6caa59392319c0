"""The cache on disk of builds and remote content. Whatever cannot be read or written is simply made again."""

import os
from contextlib import suppress
from pathlib import Path

from gitops_ctl.load.atomic import replace_file

MAX_BYTES = 256 * 2**20


def cache_folder() -> Path:
    if chosen := os.environ.get("GITOPS_CTL_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "gitops-ctl"


class Cache:
    def __init__(self) -> None:
        self.folder = cache_folder() / "sources"
        self._has_grown = False

    def get(self, name: str) -> bytes | None:
        try:
            data = (self.folder / name).read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(self.folder / name)
        return data

    def put(self, name: str, data: bytes) -> None:
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(self.folder / name, data)
            self._has_grown = True

    def trim(self) -> None:
        """Removes the least recently used entries that are past the limit."""
        if not self._has_grown:
            return
        self._has_grown, room = False, MAX_BYTES
        with suppress(OSError):  # another process is trimming
            for entry in sorted(os.scandir(self.folder), key=lambda entry: -entry.stat().st_mtime):
                room -= entry.stat().st_size
                if room < 0:
                    Path(entry).unlink()
