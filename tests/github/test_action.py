"""The pull-request action, step by step from its action.yml."""

import subprocess
import sys
from pathlib import Path
from threading import Thread

import pytest

from tests.github.runner import DEFINITION, TOKEN, GitHub, Job
from tests.support.specs import team, website

STEPS = DEFINITION["runs"]["steps"]
SET_UP, CHECK = STEPS[:2], STEPS[2:]


@pytest.fixture(scope="module")
def installed(tmp_path_factory, outer_environment):
    """The outputs of the install step. It takes seconds, so the tests share it."""
    temp = tmp_path_factory.mktemp("runner")
    # As on a self-hosted runner, this Python starts only if the loader is told where its library is.
    (python := temp / "tool cache/bin/python").parent.mkdir(parents=True)
    has_library = f'[ "${{LD_LIBRARY_PATH%%:*}}" = "{temp}/tool cache/lib" ]'
    python.write_text(f'#!/bin/sh\n{has_library} && exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    job = Job(temp, temp, {**outer_environment, "RUNNER_TEMP": temp}, {}, python).run(SET_UP)
    assert not job.failed, job.log
    later = [
        job.context["steps.install.outputs.python"],
        "-c",
        "import os; print(os.environ['LD_LIBRARY_PATH'])",
    ]
    assert subprocess.check_output(later, text=True).startswith(f"{temp}/tool cache/lib")
    (packages,) = Path(job.context["steps.install.outputs.python"]).parents[1].glob("lib/*/site-packages")
    assert (packages / "gitops_ctl/install/templates/workflow.yml").exists()
    return job.context


@pytest.fixture
def github():
    with GitHub() as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def push(repo):
    def push(*objects):
        repo.write("specs/all.yaml", team("shop"), *objects)
        repo.run("render")
        repo.commit()

    push(website("shop", "site", image="site:1"))
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    return push


@pytest.fixture
def check(installed, repo, github, tmp_path):
    def check(workspace=repo.path, event="pull_request", **inputs):
        defaults = {name: spec["default"] for name, spec in DEFINITION["inputs"].items()}
        context = {f"inputs.{name}": value for name, value in (defaults | inputs).items()}
        context |= {**installed, "github.token": TOKEN, "github.event.pull_request.number": 7}
        env = {
            "GITHUB_API_URL": github.url,
            "GITHUB_REPOSITORY": "team/repo",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_BASE_REF": "main",
            "no_proxy": "127.0.0.1",
        }
        return Job(workspace, tmp_path, env, context).run(CHECK)

    return check


def test_one_comment_follows_the_pull_request(repo, push, check, github):
    assert not check().failed
    assert github.comments == []

    fork_point = repo.git("rev-parse", "HEAD")
    push(website("shop", "site", image="site:1"), website("shop", "merged-since"))
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    repo.git("switch", "--detach", fork_point)
    push(website("shop", "site", image="site:2"))
    job = check()
    assert not job.failed, job.log
    assert job.context["steps.check.outputs.differs"] == "true"
    assert "`site:1` → `site:2`" in job.summary
    assert "merged-since" not in job.summary
    (first,) = github.comments
    assert job.summary.strip() in first["body"]

    # Now on the second page, behind people who quoted it.
    github.comments.clear()
    for _ in range(100):
        github.add("someone", first["body"])
    ours = github.add("github-actions[bot]", first["body"])
    push(website("shop", "site", image="site:latest"))
    job = check()
    assert job.failed
    assert "::error file=specs/all.yaml" in job.log
    assert "found errors" in ours["body"]
    assert [comment["body"] for comment in github.comments[:-1]] == [first["body"]] * 100


def test_a_fork_gets_the_summary_and_none_of_its_code_runs(repo, push, check, github):
    github.read_only = True
    for name in ("gitops_ctl/__init__.py", "click.py", "json.py", "sitecustomize.py"):
        repo.write(name, "open('imported', 'w')")
    push(website("shop", "site", image="site:2"))
    job = check()
    assert not job.failed, job.log
    assert "2 to change" in job.summary
    assert "may not comment" in job.log
    assert TOKEN not in job.log
    assert not (repo.path / "imported").exists()


def test_stale_manifests_fail_in_a_folder_of_any_name(repo, push, check, github):
    folder = "my $(touch ran) folder"
    repo.write(f"{folder}/specs/team.yaml", team("other"))
    repo.commit()
    job = check(directory=folder, comment="false")
    assert job.failed
    assert "stale" in job.summary
    assert "Namespace/other" in job.summary
    assert not (repo.path / "ran").exists()
    assert github.comments == []


def test_a_shallow_checkout_is_told_what_to_fetch(repo, push, check, tmp_path):
    repo.git("switch", "--create", "change")
    push(website("shop", "site", image="site:2"))
    repo.git("clone", "--depth=1", repo.path.as_uri(), tmp_path / "shallow")
    job = check(tmp_path / "shallow")
    assert job.failed
    assert "fetch-depth: 0" in job.summary


def test_a_repo_with_an_overlay_is_checked_with_the_pinned_kustomize(repo, push, check, tools, monkeypatch):
    repo.write(
        "specs/overlay/kustomization.yaml", {"namespace": "shop", "configMapGenerator": [{"name": "made"}]}
    )
    push(website("shop", "site", image="site:1"))
    # The runner's own kustomize comes first on PATH.
    repo.write("../runner-bin/kustomize", "#!/bin/sh\nexit 1\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(repo.path.parent / "runner-bin"), prepend=":")
    job = check()
    assert not job.failed and "ConfigMap/shop/made-" in job.summary, job.log


def test_pull_request_target_is_refused(check):
    job = check(event="pull_request_target")
    assert job.failed
    assert "Run this check on pull_request" in job.log


def test_no_expression_is_pasted_into_a_script():
    assert [step["run"] for step in STEPS if "${{" in step.get("run", "")] == []


def test_the_workflows_pass_actionlint(tools):
    root = Path(__file__).parents[2]
    workflows = sorted(root.glob(".github/workflows/*.yml"))
    assert len(workflows) >= 2
    done = subprocess.run([tools / "actionlint", *workflows], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
