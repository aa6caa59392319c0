"""The folder that a remote's commits are fetched into."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from gitops_ctl.model.identity import digest


@contextmanager
def fetch_folder(keep_in: Path | None, source: Sequence[str]) -> Iterator[Path]:
    """A lasting folder for this source under `keep_in`, which only this process uses.

    The folder is a temporary one if there is no `keep_in`, it cannot be written, or another process has it.
    """
    with ExitStack() as stack:
        folder = keep_in and _claim(keep_in / digest(source), stack)
        yield folder or Path(
            stack.enter_context(TemporaryDirectory(prefix="gitops-ctl-", ignore_cleanup_errors=True))
        )


def _claim(folder: Path, stack: ExitStack) -> Path | None:
    try:
        import fcntl  # absent on Windows

        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (ImportError, OSError):
        return None
    return folder if os.access(folder, os.W_OK) else None
