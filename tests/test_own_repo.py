"""This project as a user's repo: its example specs, and the hooks that it offers to pre-commit."""

from pathlib import Path

import pytest
import yaml

from tests.support.specs import team

ROOT = Path(__file__).parents[1]
HOOKS = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())


@pytest.mark.parametrize("command", [["validate"], ["render", "--check"]])
def test_the_example_is_valid_and_freshly_rendered(cli, tools, command):
    done = cli(*command, cwd=ROOT)
    assert (done.returncode, done.stderr) == (0, ""), done


@pytest.mark.parametrize("hook", HOOKS, ids=lambda hook: hook["id"])
def test_a_hook_passes_a_sound_repo_and_stops_a_broken_one(repo, hook):
    program, *arguments = hook["entry"].split()
    assert (program, hook["pass_filenames"]) == ("gitops-ctl", False)
    repo.write("specs/team.yaml", team("shop"))
    repo.run("render")
    assert repo.run(*arguments).returncode == 0
    repo.write("specs/team.yaml", team("shop", cpu="lots"))
    assert repo.run(*arguments).returncode == 1
