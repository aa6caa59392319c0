"""What went wrong, where, and what to do about it."""

from typing import Literal, NamedTuple

FieldPath = tuple[str | int, ...]
Severity = Literal["error", "warning", "note"]


class Fatal(Exception):
    """A command cannot run at all. The message is for the user, and says what to do."""


class Problem(NamedTuple):
    """A fault at a field of one object. It becomes a Diagnostic once its file and line are known."""

    path: FieldPath
    message: str
    hint: str = ""
    of_key: bool = False  # the fault is in the field's name, not in its value
    check: str = ""  # the name by which an object can skip the check; empty if it cannot


class SpecError(Exception):
    """A spec cannot be rendered."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.problem = problem


class Position(NamedTuple):
    file: str  # relative to the repo, with forward slashes
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Diagnostic(NamedTuple):
    position: Position
    message: str
    hint: str = ""
    severity: Severity = "error"
    source: str = ""  # the line to show; empty where it could hold a secret
    # False for an error across specs that a cluster shows as a condition, such as a dangling reference:
    # `validate` fails on it, while `sync` applies the spec.
    blocks_sync: bool = True
    app: str = ""  # the name of the app that has the fault; empty if the whole repo has it
    check: str = ""  # as in Problem

    def __str__(self) -> str:
        return f"{self.position}: {self.message}" + (f" ({self.hint})" if self.hint else "")


class InvalidRepo(Exception):
    """The repo's settings cannot be used, so nothing else in it can be read."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__("\n".join(map(str, diagnostics)))
        self.diagnostics = diagnostics
