"""A fault that shows only when documents are read together."""

from typing import Literal, NamedTuple

from gitops_ctl.model.diagnostics import Problem
from gitops_ctl.model.identity import Key


class SpecFault(NamedTuple):
    key: Key  # the declared document that the problem's path is in
    problem: Problem
    severity: Literal["error", "warning"] = "error"
    blocks_sync: bool = True  # false where the cluster shows it as a condition
    other: Key | None = None  # a second declared document to name
