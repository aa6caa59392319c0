"""The page that compares a checkout with the cluster."""

import asyncio
import sys
from pathlib import Path

import msgspec

from gitops_ctl.diff.findings import Topic
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.timestamps import timestamp
from gitops_ctl.report.diff.lines import value_lines
from gitops_ctl.ui.paging import Params, paged
from gitops_ctl.ui.view import View, approval_line, object_id

_PAGE = 50


class WorkingTreeDiff:
    """Runs `diff --live` as a process of its own, so that a large repo does not hold up the other pages."""

    def __init__(self, root: Path, arguments: list[str]) -> None:
        """`arguments` choose the cluster and the namespace."""
        self._root = root.resolve()
        self._arguments = arguments
        self._run: asyncio.Task[Object] | None = None

    async def page(self, view: View, params: Params) -> Object:
        if self._run is None or (params.get("again") and self._run.done()):
            self._run = asyncio.create_task(self._compare())
        result = await asyncio.shield(self._run)
        if "error" in result:
            return result
        return result | {
            "findings": paged(result["findings"], params.get("findings"), _PAGE, _finding_row),
            "changes": paged(
                result["changes"], params.get("page"), _PAGE, lambda each: _change_row(view, each)
            ),
        }

    async def _compare(self) -> Object:
        # -P keeps the current folder, which may be someone else's repo, off the import path.
        command = [sys.executable, "-P", "-m", "gitops_ctl", "-C", str(self._root), "diff", "--live"]
        process = await asyncio.create_subprocess_exec(
            *command,
            *self._arguments,
            "--output=json",
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            output, errors = await process.communicate()
        finally:
            if process.returncode is None:
                process.terminate()
                await process.wait()
        about = {"folder": str(self._root), "time": timestamp()}
        if not output:
            return about | {"error": errors.decode(errors="replace") or "`diff --live` was stopped."}
        review: Object = msgspec.json.decode(output)["clusters"][0]
        return about | review


def _finding_row(finding: Object) -> Object:
    title = Topic[finding["topic"].upper()].value
    return finding | {"title": title, "approval": finding["approval"] and approval_line(finding["approval"])}


def _change_row(view: View, change: Object) -> Object:
    name = object_id(Key(*(change[part] for part in Key._fields)))
    return {
        "id": name,
        "exists": bool(view.link(name)),
        "action": change["action"],
        "remarks": "; ".join(change["remarks"]),
        "lines": [
            line
            for each in change["fields"]
            for line in value_lines(each["path"], each["before"], each["after"])
        ],
    }
