import os
import random

import pytest

from gitops_ctl.git import links, tree
from gitops_ctl.git.commit_tree import CommitTree
from tests.load.reading import SITE, STORE, errors, load


def contents(repo, folder="specs"):
    working = tree.WorkingTree(repo.path)
    return working.read(list(working.files(folder)))


def test_a_working_tree_and_its_commit_agree_on_any_tangle_of_symlinks(repo):
    rng, outcomes = random.Random(3), set()
    for case in range(40):
        for folder in "abc":
            repo.write(f"{case}/{folder}/f", f"{case}{folder}")
            for link in "lm":
                target = rng.choice(["../a", "../b", "../c", ".", "../../.."]) + rng.choice(
                    ["", "/f", "/l", "/m/f"]
                )
                (repo.path / f"{case}/{folder}/{link}").symlink_to(target)
    commit = CommitTree(repo.path / ".git", repo.commit())
    for case in range(40):
        found = contents(repo, f"{case}/a")
        assert found == commit.read(list(commit.files(f"{case}/a")))
        outcomes.update(found.values())
    assert {links.LOOP, links.OUTSIDE, links.DANGLING} < outcomes


def test_symlinks_inside_the_repo_are_followed(repo):
    repo.write("shared/a.yaml", "a")
    repo.write("specs/b.yaml", "b")
    (repo.path / "specs/folder").symlink_to("../shared")
    (repo.path / "specs/file.yaml").symlink_to("folder/../shared/a.yaml")
    assert contents(repo) == {"specs/b.yaml": b"b", "specs/folder/a.yaml": b"a", "specs/file.yaml": b"a"}
    assert contents(repo, "specs/folder/a.yaml") == {"specs/folder/a.yaml": b"a"}
    assert contents(repo, "specs/folder/absent") == {}


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ("../../outside", links.OUTSIDE),
        ("../../repo/gitops.yaml", links.OUTSIDE),
        ("{root}/gitops.yaml", links.OUTSIDE),
        ("../.git/config", links.OUTSIDE),
        ("absent", links.DANGLING),
        ("link", links.LOOP),
        (".", links.LOOP),
        ("..", links.LOOP),
    ],
)
def test_a_symlink_that_cannot_be_followed_stops_pruning(repo, target, reason):
    repo.write("../outside/site.yaml", SITE)
    repo.write("specs/site.yaml", SITE)
    (repo.path / "specs/link").symlink_to(target.format(root=repo.path))
    snapshot = load(repo)
    assert errors(snapshot) == [f"specs/link:1:1: cannot be read: {reason.reason}"]
    assert (list(snapshot.documents), snapshot.unreadable_apps) == ([STORE], {"specs": None})


def test_symlinks_cannot_multiply_without_bound(repo, monkeypatch):
    monkeypatch.setattr(links, "MOST_LINKED_PATHS", 1000)
    for level in range(5):
        repo.write(f"level{level}/.gitkeep", "")
        for link in range(9):
            (repo.path / f"level{level}/{link}").symlink_to(f"../level{level + 1}")
    found = contents(repo, "level0")
    assert links.TOO_MANY in found.values()
    assert len(found) < 2000


def test_a_submodule_is_not_read(repo):
    repo.write("specs/module/.git", "gitdir: elsewhere")
    repo.write("specs/module/inner/a.yaml", "a")
    assert contents(repo) == {"specs/module": links.SUBMODULE}
    assert contents(repo, "specs/module/inner") == {"specs/module/inner": links.SUBMODULE}


def test_only_a_spec_is_held_to_the_size_limit(repo):
    for name in ("big.yaml", "film.mp4"):
        os.truncate(repo.write(f"specs/{name}", ""), tree.MAX_FILE_BYTES + 1)
    assert errors(load(repo)) == [f"specs/big.yaml:1:1: cannot be read: {tree.TOO_LARGE.reason}"]
