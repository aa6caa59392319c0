"""What the checks of `validate` find, and the names by which an object can skip one."""

from typing import NamedTuple

from gitops_ctl.model.diagnostics import Problem, Severity
from gitops_ctl.model.identity import Key

ADMISSION_CHECKS = ("pod-security", "quota")
# The server accepts what these find.
WARNING_CHECKS = ("reference", "service-selector", "units", "label", "rollout")
CHECKS = (
    *("schema", "api-version", "selector", "duplicate", "volume", "resources", "size", "schedule"),
    *ADMISSION_CHECKS,
    *WARNING_CHECKS,
)


class ObjectFault(NamedTuple):
    key: Key  # the object that the problem's path is in: declared, or a spec's child
    problem: Problem
    severity: Severity = "error"
    other: Key | None = None  # a second object that the reader should look at
