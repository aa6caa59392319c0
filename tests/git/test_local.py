"""A local repo, and what is said when it cannot be read."""

import re
import shlex

import pytest

from gitops_ctl.git.local import LocalRepo
from gitops_ctl.model.diagnostics import Fatal
from tests.support.repo import git


def test_branches_tags_and_ids_name_a_commit(repo):
    first = repo.commit()
    repo.git("branch", "old")
    repo.git("tag", "--annotate", "v1", "--message", "v1")
    second = repo.commit()
    checkout = LocalRepo(repo.path)

    assert {checkout.tree(ref).commit for ref in ("old", "v1", first, first[:7], "HEAD~1")} == {first}
    assert checkout.tree().commit == second


@pytest.mark.parametrize(
    "ref", ["typo", "--all", "-h", "^main", "main..main", "HEAD:gitops.yaml", "a\nb", ""]
)
def test_a_bad_ref_is_named_on_one_line(repo, ref):
    repo.commit()
    with pytest.raises(Fatal, match=r"\A.*branch, tag or commit.*\Z"):
        LocalRepo(repo.path).tree(ref)


def test_a_tag_cannot_stand_in_for_a_branch(repo):
    repo.commit()
    repo.git("tag", "main")
    head = repo.commit()
    with pytest.raises(Fatal, match="both a branch and a tag"):
        LocalRepo(repo.path).tree("main")
    assert LocalRepo(repo.path).tree("refs/heads/main").commit == head


def test_a_repo_without_a_commit_says_so(repo):
    checkout = LocalRepo(repo.path)
    assert not checkout.has_commit()
    with pytest.raises(Fatal, match="no commit yet"):
        checkout.tree()
    repo.commit()
    assert checkout.has_commit()


def test_a_plain_folder_says_so(tmp_path):
    assert not LocalRepo(tmp_path).has_commit()
    for ask in (LocalRepo(tmp_path).tree, LocalRepo(tmp_path).is_dirty):
        with pytest.raises(Fatal, match="not in a Git repo"):
            ask()


def test_a_missing_git_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Fatal, match="git is not installed"):
        LocalRepo(tmp_path).tree()


def test_the_advice_for_a_shallow_clone_works(repo, tmp_path):
    base = repo.commit()
    repo.git("switch", "--create", "feature")
    repo.commit()
    git(tmp_path, "clone", "--depth=1", repo.path.as_uri(), "clone")
    clone = LocalRepo(tmp_path / "clone")

    with pytest.raises(Fatal, match="shallow clone") as raised:
        clone.tree("origin/main")
    git(tmp_path / "clone", *shlex.split(re.search("`git (.*?)`", str(raised.value))[1]))
    assert clone.tree("origin/main").commit == base


def test_only_changes_under_the_root_make_it_dirty(repo):
    repo.write("deploy/a.yaml", "a")
    repo.commit()
    repo.git("config", "status.showUntrackedFiles", "no")
    checkout = LocalRepo(repo.path / "deploy")

    repo.write("elsewhere.txt", "new")
    assert not checkout.is_dirty()
    for path in ("deploy/a.yaml", "deploy/new.yaml"):
        repo.write(path, "changed")
        assert checkout.is_dirty()
        repo.commit()


def test_a_hooks_environment_does_not_redirect_it(repo, make_repo, monkeypatch):
    commit = repo.commit()
    other = make_repo()
    other.commit()
    monkeypatch.setenv("GIT_DIR", str(other.path / ".git"))
    monkeypatch.setenv("GIT_WORK_TREE", str(other.path))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other.path / ".git/index"))

    checkout = LocalRepo(repo.path)
    assert checkout.tree().commit == commit
    assert repo.name.encode() in checkout.tree().read(["gitops.yaml"])["gitops.yaml"]
    assert not checkout.is_dirty()


def test_a_linked_worktree_has_its_own_head(repo, tmp_path):
    first = repo.commit()
    repo.git("worktree", "add", "--detach", tmp_path / "linked")
    repo.commit()
    tree = LocalRepo(tmp_path / "linked").tree()
    assert (tree.commit, list(tree.files("."))) == (first, ["gitops.yaml"])
