"""Declared versions as a table or as JSON."""

from collections.abc import Sequence

from gitops_ctl.edit.versions import Version
from gitops_ctl.report.text import inert, inert_json


def as_table(versions: Sequence[Version]) -> str:
    """A column that would be empty, such as CLUSTER in a repo with no `clusters`, is left out."""
    if not versions:
        return "No workload is declared."
    columns: dict[str, list[str | None]] = {
        "WORKLOAD": [str(each.workload) for each in versions],
        "CLUSTER": [each.cluster for each in versions],
        "TARGET": [each.target for each in versions],
        "RELEASE": [each.release for each in versions],
        "IMAGE": [",".join(each.images) for each in versions],
    }
    padded = []
    for heading, values in columns.items():
        if any(values):
            cells = [heading, *(inert(value or "-") for value in values)]
            width = max(map(len, cells))
            padded.append([cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def as_json(versions: Sequence[Version]) -> bytes:
    return inert_json([{**each._asdict(), "workload": str(each.workload)} for each in versions])
