"""A file name for each object that is valid on Windows and distinct on a case-insensitive disk."""

import re
from collections import Counter
from collections.abc import Sequence

from gitops_ctl.model.identity import Key, digest

_LONGEST_STEM = 100  # Windows limits a whole path to 260 characters
_UNSAFE = re.compile(r"[^a-z0-9.-]")
_DEVICES = {"con", "prn", "aux", "nul", *(f"{port}{digit}" for port in ("com", "lpt") for digit in range(10))}


def folder_name(namespace: str) -> str:
    return f"{namespace}_" if namespace in _DEVICES else namespace or "_cluster"


def file_names(keys: Sequence[Key]) -> dict[str, Key]:
    """`<namespace>/<kind>-<name>.yaml`, with a digest added wherever that would not tell objects apart."""
    stems = [f"{folder_name(key.namespace)}/{_stem(key)}" for key in keys]
    uses = Counter(stems)
    return {
        f"{stem}_{digest(key)[:12]}.yaml" if uses[stem] > 1 and key.group else f"{stem}.yaml": key
        for stem, key in zip(stems, keys, strict=True)
    }


def _stem(key: Key) -> str:
    stem = f"{key.kind.lower()}-{key.name}"
    if len(stem) <= _LONGEST_STEM and not _UNSAFE.search(stem):
        return stem
    return f"{_UNSAFE.sub('_', stem.lower())[:_LONGEST_STEM]}_{digest(key)[:12]}"
