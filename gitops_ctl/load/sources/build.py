"""What all builds share: their inputs, their output and their errors."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from hashlib import sha1
from pathlib import Path
from typing import Any, NamedTuple, Self

from msgspec import Struct

from gitops_ctl.config.settings import SETTINGS_FILE
from gitops_ctl.model.diagnostics import Diagnostic, FieldPath, Position
from gitops_ctl.model.identity import Object, digest
from gitops_ctl.model.nested import dig


class BuildError(Exception):
    """A source cannot be built. With no position, the error is shown at a field of its own document."""

    def __init__(self, message: str, hint: str = "", at: Position | FieldPath = ()) -> None:
        super().__init__(message)
        self.message, self.hint, self.at = message, hint, at

    def placed(self, at: Position | FieldPath) -> Self:
        return type(self)(self.message, self.hint, at)

    @classmethod
    def of(cls, diagnostic: Diagnostic) -> Self:
        return cls(diagnostic.message, diagnostic.hint, diagnostic.position)


class StillRunning(BuildError):
    """The load goes on without a build or a download, which may yet succeed."""


def find_program(name: str) -> Path:
    if path := shutil.which(name):
        return Path(path).absolute()
    hint = f'install {name}, or run: PATH="$(gitops-ctl sandbox tools):$PATH"'
    raise BuildError(
        f"this repo needs the `{name}` program, which is not on PATH", hint, Position(SETTINGS_FILE)
    )


@dataclass(frozen=True, slots=True)
class File:
    version: str  # Git's id of the content
    data: bytes = field(compare=False, repr=False)

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls(sha1(b"blob %d\0%b" % (len(data), data)).hexdigest(), data)


def digest_of(files: Mapping[str, File]) -> str:
    return digest({path: file.version for path, file in files.items()})


class Built(Struct, array_like=True):
    """One object that a program printed."""

    obj: Any  # with placeholders for random and encrypted values
    written_in: str = ""  # the file or template that it comes from, as the program names it
    decrypted: Object | None = None  # `obj` with the values that SOPS revealed, if it has any
    fresh: Object | None = None  # the object with newly generated random values, if it has any

    @property
    def kind(self) -> str:
        return str(dig(self.obj, "kind") or "")

    @property
    def name(self) -> str:
        return str(dig(self.obj, "metadata", "name") or "")


class Output(Struct):
    objects: list[Built]
    has_random_values: bool = False
    placeholders: list[str] = []  # the texts that stand for random values which could be secrets


class Build(NamedTuple):
    """A source with all its inputs at hand. Its functions run in a worker thread, and raise BuildError."""

    program: str
    inputs: str  # their digest
    run: Callable[[], Output]  # uses no decrypted value
    # For a sync: adds the values that are never cached, given the output of `run`. None if there are none.
    reveal: Callable[[Output], Callable[[], Output] | None] = lambda output: None
    expires: bool = False  # a sync needs fresh output from time to time, to renew a certificate with
