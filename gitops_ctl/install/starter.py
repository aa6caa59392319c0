"""The files of a new repo, and writing those that are missing."""

import json
import os
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.api.names import as_label
from gitops_ctl.api.schema import json_schema
from gitops_ctl.config.settings import SETTINGS_FILE
from gitops_ctl.config.settings_check import settings_problems
from gitops_ctl.git.program import Git, GitFailed
from gitops_ctl.install.starter_action import ActionSource
from gitops_ctl.load.rendered import carry_out, plan_update
from gitops_ctl.load.working_tree import load_working_tree
from gitops_ctl.model.diagnostics import Fatal

WORKFLOW = ".github/workflows/gitops.yml"


class _Template(Template):
    delimiter = "%"  # workflows and schema comments are full of $


def name_for(root: Path, given: str | None) -> str:
    """The sync's name: `given`, or else the folder's name made into a DNS label."""
    name = as_label(root.name) if given is None else given
    for problem in settings_problems({"name": name}):
        raise Fatal(f"{name!r} cannot name this repo: {problem.message}; choose a name with --name")
    return name


def start_git(root: Path) -> str:
    """Makes a Git repository unless the folder is in one. Returns the folder's path from the top of it."""
    if top := next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None):
        return root.relative_to(top).as_posix()
    try:
        Git().run(root, "init", "--quiet")
    except GitFailed as failure:
        raise Fatal(f"git init failed: {failure}") from None
    return "."


def write_missing(
    root: Path, name: str, action: ActionSource | None, directory: str
) -> Iterator[tuple[str, bool]]:
    """Each file of a new repo, and whether it was written."""
    # The example specs would be deployed, so they are written only into a repo that has none.
    new = not any(os.path.lexists(root / path) for path in (SETTINGS_FILE, "gitops.yml", "specs", "rendered"))
    # The name is quoted as JSON, which YAML reads too, so that `no` or `2024` stays a string.
    wanted = (
        {}
        if (root / "gitops.yml").exists()
        else {SETTINGS_FILE: _filled("gitops.yaml", name=json.dumps(name))}
    )
    if new:
        wanted |= {f"specs/hello/{file}": _filled(file) for file in ("team.yaml", "site.yaml")}
    steps = _filled(
        "steps-pinned.yml" if action else "steps-from-variables.yml",
        directory=json.dumps(directory, ensure_ascii=False),
        **(action._asdict() if action else {}),
    )
    wanted |= {
        ".schemas/specs.json": _editor_schema(),
        ".vscode/settings.json": _filled("vscode.json"),
        WORKFLOW: _filled("workflow.yml") + steps,
    }
    for path, text in wanted.items():
        yield path, _create(root, path, text)
    if new:
        repo = load_working_tree(root, None)
        carry_out(root, plan_update(root, repo.rendered, repo.snapshots))
        yield f"{repo.rendered}/", True


def _filled(template: str, **values: str) -> str:
    text = files("gitops_ctl.install").joinpath("templates", template).read_text(encoding="utf-8")
    return _Template(text).substitute(values)


def _editor_schema() -> str:
    """One schema for every spec file. It picks the kind's own, and lets plain manifests pass."""
    branches = []
    for kind in KINDS.values():
        if kind.spec:
            schema = json_schema(kind)
            draft = schema.pop("$schema")
            header = {field: schema["properties"][field] for field in ("apiVersion", "kind")}
            branches.append({"if": {"properties": header, "required": list(header)}, "then": schema})
    return json.dumps({"$schema": draft, "title": "gitops-ctl specs", "allOf": branches}, indent=2) + "\n"


def _create(root: Path, path: str, text: str) -> bool:
    file = root / path
    # A symlinked parent folder could lead out of the repo.
    if os.path.lexists(file) or any((root / folder).is_symlink() for folder in Path(path).parents):
        return False
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("xb") as output:
        output.write(text.encode())
    return True
