"""gitops.lock: the digest of each piece of remote content that the repo's sources use."""

from pathlib import Path

import msgspec

from gitops_ctl.git.links import Unreadable
from gitops_ctl.git.tree import Tree, WorkingTree
from gitops_ctl.load.atomic import replace_file
from gitops_ctl.load.sources.build import BuildError
from gitops_ctl.model.diagnostics import Fatal, InvalidRepo, Position
from gitops_ctl.yamlio.writer import dump
from gitops_ctl.yamlio.yaml_file import YamlFile

LOCK_FILE = "gitops.lock"
_HEADER = "# Written by `gitops-ctl render`. To accept new content, remove its entry and render again.\n"


class Pin(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    sha256: str = ""  # of a chart's archive, or of a file
    version: str = ""  # of a chart that was asked for by a range
    commit: str = ""  # of a Git repo


Pins = dict[str, Pin]
"""By the address of the content, as the repo asks for it."""


def read_lock(tree: Tree) -> Pins:
    """Raises BuildError."""
    data = tree.read([LOCK_FILE])[LOCK_FILE] if LOCK_FILE in tree.files(LOCK_FILE) else b""
    hint = "restore it from Git, or remove it and run `gitops-ctl render`"
    if isinstance(data, Unreadable):
        raise BuildError(f"cannot be read: {data.reason}", hint, Position(LOCK_FILE))
    try:
        documents = YamlFile(LOCK_FILE, data).documents()
        return msgspec.convert(next(filter(None, documents), {}), Pins)
    except InvalidRepo as error:
        raise BuildError.of(error.diagnostics[0]) from None
    except msgspec.ValidationError as error:
        raise BuildError(f"this is not a lock file: {error}", hint, Position(LOCK_FILE)) from None


def update_lock(root: Path, used: Pins, *, keep_unused: bool) -> bool:
    """Whether the file had to change. A repo with no remote content has none. Raises Fatal."""
    try:
        before = read_lock(WorkingTree(root))
        pins = before | used if keep_unused else used
        if pins and pins != before:
            replace_file(root / LOCK_FILE, (_HEADER + dump([msgspec.to_builtins(pins)])).encode())
        elif before and not pins:
            (root / LOCK_FILE).unlink()
    except BuildError as error:
        raise Fatal(f"{LOCK_FILE}: {error.message}; {error.hint}") from None
    except OSError as error:
        raise Fatal(f"cannot change {LOCK_FILE}: {str(error.strerror).lower()}") from None
    return pins != before
