"""Remote content as gitops.lock pins it: from the cache, or else from the network."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from hashlib import sha256

import msgspec

from gitops_ctl.config.paths import is_within
from gitops_ctl.config.settings import App
from gitops_ctl.git.tree import Tree
from gitops_ctl.load.sources.addresses import ChartAddress, GitAddress, check_address
from gitops_ctl.load.sources.build import BuildError, File
from gitops_ctl.load.sources.cache import Cache
from gitops_ctl.load.sources.files import Files
from gitops_ctl.load.sources.lock import LOCK_FILE, Pin, Pins, read_lock
from gitops_ctl.load.sources.memo import Memo
from gitops_ctl.model.identity import digest


class Remotes:
    """With `pinning`, content that the lock lacks is fetched, and every pin in use is noted there."""

    def __init__(
        self, tree: Tree, prefixes: Sequence[str], cache: Cache, memo: Memo, pinning: Pins | None
    ) -> None:
        self._tree, self._prefixes, self._cache, self._memo = tree, prefixes, cache, memo
        self._pinning = pinning

    @cached_property
    def pins(self) -> Pins:
        return read_lock(self._tree)

    def chart(self, address: ChartAddress, app: App) -> File:
        def download(pin: Pin | None) -> tuple[bytes, Pin]:
            from gitops_ctl.load.sources import downloads

            data, version = downloads.chart(
                address._replace(version=(pin and pin.version) or address.version)
            )
            return data, _chart_pin(address, data, version)

        check_address(f"{address.repo}/{address.name}", app, self._prefixes)
        return self._content(str(address), download)

    def note_vendored(self, address: ChartAddress, archive: File, version: str) -> None:
        """Pins a dependency that `helm dependency update` saved, as Git may be told to ignore that copy."""
        if self._pinning is not None:
            pin = self.pins.get(str(address)) or _chart_pin(address, archive.data, version)
            self._pinning.setdefault(str(address), pin)

    def file(self, url: str, app: App) -> File:
        def download(pin: Pin | None) -> tuple[bytes, Pin]:
            from gitops_ctl.load.sources import downloads

            data = downloads.file(url)
            return data, Pin(sha256(data).hexdigest())

        check_address(url, app, self._prefixes)
        return self._content(url, download)

    def git(self, address: GitAddress, app: App) -> Files:
        def download(pin: Pin | None) -> tuple[bytes, Pin]:
            from gitops_ctl.load.sources import downloads

            files, commit = downloads.git_files(address, pin.commit if pin else "")
            printable = {path: data for path, data in files.items() if path.isprintable()}
            return msgspec.msgpack.encode(printable), Pin(commit=commit)

        check_address(address.repo, app, self._prefixes)
        packed = self._content(str(address), download)
        return self._memo.get(packed, lambda: Files(_Unpacked(msgspec.msgpack.decode(packed.data))))

    def _content(self, address: str, download: Callable[[Pin | None], tuple[bytes, Pin]]) -> File:
        pin = self.pins.get(address) or (self._pinning or {}).get(address)
        if pin is None and self._pinning is None:
            raise BuildError(
                f"{address} is not in {LOCK_FILE}", "run `gitops-ctl render` and commit the result"
            )
        file, pin = self._memo.get(
            (address, pin), lambda: self._cached(address, pin, download), may_hang=True
        )
        if self._pinning is not None:
            self._pinning[address] = pin
        return file

    def _cached(
        self, address: str, pin: Pin | None, download: Callable[[Pin | None], tuple[bytes, Pin]]
    ) -> tuple[File, Pin]:
        data = self._cache.get(digest([address, pin])) if pin else None
        if pin and data is not None and (pin.commit or sha256(data).hexdigest() == pin.sha256):
            return File.of(data), pin
        data, found = download(pin)
        if pin and found != pin:
            hint = f"if you trust the new content, remove its entry from {LOCK_FILE} and render again"
            raise BuildError(f"{address} differs from what {LOCK_FILE} pins", hint)
        self._cache.put(digest([address, found]), data)
        return File.of(data), found


def _chart_pin(address: ChartAddress, archive: bytes, version: str) -> Pin:
    return Pin(sha256(archive).hexdigest(), "" if version == address.version else version)


class _Unpacked:
    """The files of a remote Git repo, as a Tree."""

    def __init__(self, contents: Mapping[str, bytes]) -> None:
        self._contents = contents

    def files(self, folder: str) -> Mapping[str, str]:
        if folder in self._contents:
            return {folder: ""}
        return {path: "" for path in self._contents if is_within(path, folder)}

    def read(self, paths: Sequence[str]) -> Mapping[str, bytes]:
        return {path: self._contents[path] for path in paths}

    def real_path(self, path: str) -> str:
        return path
