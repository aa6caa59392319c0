"""Paths inside a repo: relative to gitops.yaml, with forward slashes."""

import posixpath


def tidy_path(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def is_within(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(f"{folder}/")


def readable(path: str) -> str:
    """The path as it can be printed and stored: a byte that is not UTF-8 becomes an escape."""
    return path if path.isascii() else path.encode(errors="surrogateescape").decode(errors="backslashreplace")
