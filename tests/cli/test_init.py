"""`init` makes a repo that works at once, and overwrites nothing."""

import json
import subprocess
from types import SimpleNamespace

import pytest
import yaml

from gitops_ctl.install import starter_action
from tests.support.repo import git
from tests.support.specs import team

WORKFLOW = ".github/workflows/gitops.yml"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "My Platform").mkdir()
    return tmp_path / "My Platform"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_new_repo_is_valid_and_rendered(cli, folder):
    assert cli("-C", folder, "init").returncode == 0
    assert yaml.safe_load((folder / "gitops.yaml").read_text()) == {"name": "my-platform"}
    for command in (["validate"], ["render", "--check"]):
        done = cli(*command, cwd=folder)
        assert (done.returncode, done.stderr) == (0, ""), done
    git(folder, "add", "--all")
    git(folder, "commit", "--message", "Start")
    assert cli("diff", cwd=folder).returncode == 0


def test_a_new_repo_syncs(cli, folder, cluster):
    cli("init", cwd=folder)
    git(folder, "add", "--all")
    git(folder, "commit", "--message", "Start")
    done = cli("sync", "--once", "--kubeconfig", cluster.kubeconfig, cwd=folder)
    assert done.returncode == 0, done
    assert cluster.get("Deployment", "hello", "hello")["spec"]["replicas"] == 2


def test_each_spec_names_a_schema_that_knows_its_fields(cli, folder):
    cli("init", cwd=folder)
    specs = list(folder.glob("specs/*/*.yaml"))
    assert len(specs) == 2
    for path in specs:
        text = path.read_text()
        link = text.splitlines()[0].removeprefix("# yaml-language-server: $schema=")
        branches = json.loads((path.parent / link).read_text())["allOf"]
        spec = yaml.safe_load(text)
        (schema,) = (
            each["then"] for each in branches if each["if"]["properties"]["kind"]["const"] == spec["kind"]
        )
        assert spec["spec"].keys() <= schema["properties"]["spec"]["properties"].keys()


def test_a_second_run_changes_nothing(cli, folder):
    cli("init", cwd=folder)
    for path in ("gitops.yaml", WORKFLOW, ".vscode/settings.json", "rendered/hello/service-hello.yaml"):
        (folder / path).write_text("mine")
    before = contents(folder)
    done = cli("init", "--action", "team/tool@v1", cwd=folder)
    assert done.returncode == 0
    assert "wrote" not in done.stdout
    assert contents(folder) == before


def test_the_example_never_joins_existing_specs(repo):
    repo.remove("gitops.yaml")
    repo.write("specs/team.yaml", team("shop"))
    assert repo.run("init", "--name", "no").returncode == 0
    assert [path.name for path in (repo.path / "specs").iterdir()] == ["team.yaml"]
    assert repo.run("validate").returncode == 0


def test_nothing_is_written_through_a_symlink(cli, folder, tmp_path):
    (tmp_path / "outside").mkdir()
    (folder / ".github").symlink_to(tmp_path / "outside")
    (folder / "gitops.yaml").symlink_to(tmp_path / "outside/gitops.yaml")
    assert cli("init", cwd=folder).returncode == 0
    assert list((tmp_path / "outside").iterdir()) == []


@pytest.mark.parametrize(
    "option",
    [
        ("--name", "Not a label"),
        ("--action", "team/tool"),
        ("--action", "https://me:hunter2@github.com/a/b@v1"),
    ],
)
def test_a_bad_option_writes_nothing(cli, folder, option):
    done = cli("init", *option, cwd=folder)
    assert done.returncode == 2
    assert option[0] in done.stderr
    assert "hunter2" not in done.output
    assert list(folder.iterdir()) == []


def steps_of(folder, tools):
    done = subprocess.run([tools / "actionlint", WORKFLOW], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return yaml.safe_load((folder / WORKFLOW).read_text())["jobs"]["check"]["steps"]


def test_the_workflow_uses_the_action_that_was_given(cli, repo, tools):
    folder = repo.path / "deploy"
    folder.mkdir()
    assert "move .github/" in cli("init", "--action", "team/tool@v1.2", cwd=folder).stderr
    assert not (folder / ".git").exists()
    assert steps_of(folder, tools)[-1] == {
        "uses": "team/tool/.github/actions/check@v1.2",
        "with": {"directory": "deploy"},
    }


def test_with_no_known_source_the_workflow_asks_for_one(cli, folder, tools):
    assert "GITOPS_CTL_REPOSITORY" in cli("init", cwd=folder).stderr
    guard = steps_of(folder, tools)[0]
    assert "!vars.GITOPS_CTL_REPOSITORY" in guard["if"]
    done = subprocess.run(["bash", "-e", "-c", guard["run"]], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stdout.startswith("::error::Set the repository variables")


@pytest.mark.parametrize(
    ("url", "repository"),
    [
        ("https://github.com/team/tool", "team/tool"),
        ("https://me:hunter2@github.com/team/tool.js.git", "team/tool.js"),
        ("ssh://git@github.com/team/tool.git", "team/tool"),
        ("https://github.com.example.com/team/tool", None),
        ("https://example.com/@github.com/team/tool", None),
        ("file:///src/tool", None),
    ],
)
def test_the_source_follows_from_how_the_tool_was_installed(monkeypatch, url, repository):
    record = json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "a" * 40}})
    monkeypatch.setattr(starter_action, "distribution", lambda _: SimpleNamespace(read_text=lambda _: record))
    assert starter_action.installed_source() == (repository and (repository, "a" * 40))
