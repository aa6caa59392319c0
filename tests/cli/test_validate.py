import pytest

from tests.load.reading import SITE
from tests.support.specs import website

SECRET = (
    "apiVersion: v1\nkind: Secret\nmetadata: {name: a, namespace: shop}\nstringData:\n  password: hunter2\n"
)


def test_a_valid_repo_passes_and_a_warning_does_not_fail_it(repo):
    repo.write("specs/site.yaml", SITE)
    result = repo.run("validate")
    assert (result.returncode, result.stdout, result.stderr) == (0, "Valid: 1 document.\n", "")
    repo.write("specs/secret.yaml", SECRET)
    result = repo.run("validate")
    assert (result.returncode, result.stdout) == (0, "Valid: 2 documents, 1 warning.\n")
    assert "warning: Secret/shop/a is in plain text" in result.stderr


def test_all_errors_come_at_once_with_line_caret_and_fix(repo):
    repo.write("specs/a.yaml", SITE.replace("replicas", "replica").replace(":1.0", ""))
    repo.write("specs/b.yaml", "kind: Website\nspec:\n\timage: a\n")
    result = repo.run("validate")
    assert (result.returncode, result.stdout) == (1, "Invalid: 3 errors.\n")
    assert "specs/a.yaml:7:10: error: pin the image" in result.stderr
    assert "    8 |   replica: 2\n      |   ^\n  hint: did you mean `replicas`?" in result.stderr
    assert "specs/b.yaml:3:1: error: a tab" in result.stderr


def test_json_is_alone_on_standard_output_even_for_broken_settings(repo):
    repo.write("gitops.yaml", "nmae: a\n")
    result = repo.run("validate", "-o", "json", env={"GITHUB_ACTIONS": "true"})
    fault = {
        "severity": "error",
        "message": "unknown field `nmae` in the document",
        "hint": "did you mean `name`?",
    }
    diagnostics = [{"file": "gitops.yaml", "line": 1, "column": 1, **fault}]
    assert (result.returncode, result.json()) == (
        1,
        {"valid": False, "documents": 0, "diagnostics": diagnostics},
    )
    assert result.stderr.startswith("::error file=gitops.yaml,line=1,col=1::")


def test_paths_are_right_for_a_repo_in_a_subfolder(repo):
    repo.write("deploy/specs/a.yaml", SITE.replace("replicas", "replica"))
    result = repo.run("-C", "deploy", "validate", env={"GITHUB_ACTIONS": "true"})
    assert result.stderr.startswith("deploy/specs/a.yaml:8:3: error")
    assert "\n::error file=deploy/specs/a.yaml,line=8,col=3::" in result.stderr


def test_every_cluster_is_checked_and_a_shared_error_is_shown_once(repo):
    repo.settings(clusters={"prod": {"specs": ["prod"]}, "staging": {}})
    repo.write("specs/a.yaml", website("shop", "a", replicas=99))
    repo.write("prod/b.yaml", website("shop", "b", replicas=98))
    messages = [each["message"] for each in repo.run("validate", "-o", "json").json()["diagnostics"]]
    assert [message.partition(", not ")[2] for message in messages] == ["98 [prod]", "99"]
    assert repo.run("validate", "--cluster", "staging").stdout == "Invalid: 1 error.\n"
    assert repo.run("validate", "--cluster", "qa").returncode == 2


def test_a_folder_that_is_no_repo_says_how_to_start(cli):
    result = cli("validate")
    assert (result.returncode, "gitops-ctl init" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    "text",
    [
        SECRET.replace("hunter2", "*hunter2"),
        SECRET.replace("hunter2", "!hunter2"),
        SECRET.replace("hunter2", "[hunter2]").encode("utf-16"),
        SECRET.replace("hunter2", "hunter2: x").replace("Secret", "Secert").replace("stringData", "data"),
        SECRET + "  password: hunter2\n",
        '{"apiVersion": "v1", "kind": "Secret", "metadata": {}, "data": {"a": "hunter2"}}',
        "hunter2",
    ],
)
def test_no_error_shows_a_secrets_value(repo, text):
    repo.write("specs/secret.yaml", text)
    result = repo.run("validate", env={"GITHUB_ACTIONS": "true"})
    assert (result.returncode, "specs/secret.yaml:" in result.stderr) == (1, True)
    assert "hunter2" not in result.output


def test_no_error_shows_a_value_that_a_patch_gives_a_secret(repo):
    repo.write("specs/secret.yaml", SECRET)
    operation = "{op: replace, path: /data/absent, value: hunter2}"
    repo.write("gitops.yaml", f"patches:\n- target: {{kind: Secret}}\n  patch: [{operation}]\n")
    result = repo.run("validate")
    assert "gitops.yaml:3:" in result.stderr
    assert "hunter2" not in result.output


def test_suspending_in_git_gets_a_warning(repo):
    repo.write("specs/a.yaml", website("shop", "site", annotations={"gitops-ctl.dev/suspended": "why"}))
    (warning,) = repo.run("validate", "-o", "json").json()["diagnostics"]
    assert (warning["severity"], warning["hint"]) == ("warning", "use `gitops-ctl suspend`")
