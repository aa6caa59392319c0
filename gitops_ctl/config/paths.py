"""Paths inside a repo: relative to gitops.yaml, with forward slashes."""

import posixpath


def tidy_path(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def is_within(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(f"{folder}/")
