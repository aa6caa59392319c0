"""A commit's log, and its relation to a commit that the repo may not have."""

import pytest

from gitops_ctl.git import history
from gitops_ctl.git.history import Relation
from gitops_ctl.git.local import LocalRepo
from gitops_ctl.git.remote import Unreachable, open_source
from tests.support.repo import git


def test_a_log_has_each_commits_author_subject_and_paths(repo):
    first = repo.commit()
    repo.git("checkout", "-b", "side")
    repo.write("deploy/a b.yaml", "a")
    repo.write("elsewhere", "b")
    repo.commit()
    repo.git("checkout", "main")
    repo.git("commit", "--allow-empty", "--allow-empty-message", "-m", "", "--author", "Zoë <z@example.com>")
    known = LocalRepo(repo.path).tree().history.log()
    repo.git("merge", "side", "-m", "/Merge\x1b[0m it\n\nbody")

    merge, empty, root = log = LocalRepo(repo.path).tree().history.log()
    assert merge.paths == ("deploy/a b.yaml", "elsewhere")
    assert merge.subject.startswith("/Merge") and merge.subject.isprintable()
    assert (empty.author, empty.subject, empty.paths) == ("Zoë", "", ())
    assert (root.revision, root.paths, root.time[-1]) == (first, None, "Z")
    assert LocalRepo(repo.path).tree().history.log(known) == log
    assert LocalRepo(repo.path).tree(first).history.log(known) == (root,)
    assert LocalRepo(repo.path / "deploy").tree().history.log()[0].paths == ("a b.yaml",)


@pytest.mark.parametrize("place", ["repo", "remote", "shallow clone"])
def test_a_relation_is_found_however_little_was_fetched(repo, make_repo, tmp_path, monkeypatch, place):
    monkeypatch.setattr(history, "DEPTH", 1)
    root, old, middle, new = (repo.commit() for _ in range(4))
    repo.git("branch", "middle", middle)
    repo.git("checkout", "-b", "side", old)
    repo.write("side", "")
    side = repo.commit()
    stranger, lost = make_repo().commit(), "1" * 40

    def relation(*commits, root=None):
        url = repo.path.as_uri() if place == "remote" else str(repo.path)
        if place == "shallow clone":
            url = str(tmp_path / "-".join(each[:6] for each in (*commits, root or "")))
            git(tmp_path, "clone", "--depth=1", "--branch=middle", repo.path.as_uri(), url)
        with open_source(tmp_path, url, "middle") as source:
            return source.latest().history.relation_to(commits, root)

    assert relation(old) is Relation.DESCENDANT
    assert relation(new) is Relation.ANCESTOR
    assert relation(side) is Relation.DIVERGED
    assert relation(lost, middle) is Relation.ANCESTOR
    assert relation(lost, root=root) is Relation.DIVERGED
    assert relation(stranger, root=stranger) is Relation.UNRELATED
    assert relation(lost) is Relation.UNKNOWN


def test_a_shallow_clone_that_cannot_be_deepened_does_not_guess(repo, tmp_path):
    root, _ = repo.commit(), repo.commit()
    for name in ("online", "offline"):
        git(tmp_path, "clone", "--depth=1", repo.path.as_uri(), name)
    assert LocalRepo(tmp_path / "online").tree().history.root() == root
    repo.path.rename(tmp_path / "away")
    offline = LocalRepo(tmp_path / "offline").tree().history
    assert (offline.root(), offline.relation_to([root], root)) == (None, Relation.UNKNOWN)


def test_a_remotes_last_commit_outlives_the_process_and_an_outage(repo, tmp_path):
    def source():
        return open_source(tmp_path, repo.path.as_uri(), None, keep_in=tmp_path / "kept")

    for _ in range(2):
        commit = repo.commit()
        with source() as first, source() as second:
            assert second.last_fetched() is None
            assert first.latest().commit == second.latest().commit == commit
    repo.path.rename(tmp_path / "away")
    with source() as restarted:
        with pytest.raises(Unreachable):
            restarted.latest()
        tree = restarted.last_fetched()
        assert tree.commit == commit and b"name:" in tree.read(["gitops.yaml"])["gitops.yaml"]
    assert len(list((tmp_path / "kept").glob("*/*/HEAD"))) == 1
