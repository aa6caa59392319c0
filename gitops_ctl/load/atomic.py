"""Writing a file so that a reader, or a crash, finds either the old content or the new."""

import os
from pathlib import Path
from threading import get_ident


def replace_file(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{os.getpid()}-{get_ident()}.partial")
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            file.write(data)
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
