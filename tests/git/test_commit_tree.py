"""Reading a commit's files."""

import random

import pytest

from gitops_ctl.git import commit_tree, links
from gitops_ctl.git.links import DANGLING, LOOP, OUTSIDE, SUBMODULE, Unreadable
from gitops_ctl.git.local import LocalRepo
from gitops_ctl.git.tree import TOO_LARGE, WorkingTree
from gitops_ctl.model.diagnostics import Fatal


def committed(repo, folder="."):
    repo.commit()
    return LocalRepo(repo.path / folder).tree()


def contents(tree, folder):
    return dict(tree.read(list(tree.files(folder))))


def link(repo, path, target):
    (repo.path / path).parent.mkdir(parents=True, exist_ok=True)
    (repo.path / path).symlink_to(target)


def test_files_come_back_byte_for_byte_whatever_their_names(repo):
    files = {
        "specs/a.yaml": b"a: 1\r\n",
        "specs/empty.yaml": b"",
        "specs/twin.yaml": b"",
        'specs/deep/caf\u00e9 "x"\t*\n.yaml': b"\xff\xfe\0\n\nblob 3\n",
    }
    for path, data in {**files, "specs-old/b.yaml": b"b", "specs.yaml": b"c", "specs0": b"d"}.items():
        repo.write(path, data)
    tree = committed(repo)
    repo.write("specs/a.yaml", "not committed")

    assert contents(tree, "specs") == files
    assert list(tree.files("specs/a.yaml")) == ["specs/a.yaml"]
    assert len(tree.files(".")) == 8
    assert tree.files("absent") == {}


def test_a_subfolder_is_a_repo_of_its_own(repo):
    repo.write("deploy/[prod]/specs/a.yaml", "a")
    repo.write("deploy/p/specs/b.yaml", "b")
    link(repo, "deploy/[prod]/specs/up.yaml", "../../p/specs/b.yaml")

    tree = committed(repo, "deploy/[prod]")
    assert contents(tree, ".") == {"specs/a.yaml": b"a", "specs/up.yaml": OUTSIDE}


def test_a_subfolder_that_an_older_commit_lacks_is_empty_there(repo):
    before = repo.commit()
    repo.write("deploy/a.yaml", "a")
    assert LocalRepo(repo.path / "deploy").tree(before).files(".") == {}


def test_a_links_version_follows_its_target(repo):
    repo.write("shared/a.yaml", "one")
    repo.write("specs/same.yaml", "same")
    link(repo, "specs/file.yaml", "../shared/a.yaml")
    link(repo, "specs/folder", "../shared")
    before = committed(repo).files("specs")
    repo.write("shared/a.yaml", "two")
    tree = committed(repo)

    changed = [path for path, version in tree.files("specs").items() if version != before[path]]
    assert tree.read(changed) == {"specs/file.yaml": b"two", "specs/folder/a.yaml": b"two"}


@pytest.mark.parametrize(
    ("target", "reason"),
    [("/outside", OUTSIDE), ("../outside", OUTSIDE), (".git", OUTSIDE), ("gone", DANGLING), ("specs", LOOP)],
)
def test_a_bad_link_does_not_look_like_an_empty_folder(repo, target, reason):
    link(repo, "specs", target)
    tree = committed(repo)
    for folder in ("specs", "specs/shop"):
        assert tree.files(folder) == {folder: ""}
        assert tree.read([folder]) == {folder: reason}


def test_a_submodule_does_not_look_like_an_empty_folder(repo):
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{repo.commit()},specs/vendor")
    repo.git("commit", "--message", "Add a submodule")
    tree = LocalRepo(repo.path).tree()

    assert tree.files("specs") == {"specs/vendor": ""}
    assert contents(tree, "specs") == {"specs/vendor": SUBMODULE}
    assert contents(tree, "specs/vendor/shop") == {"specs/vendor/shop": SUBMODULE}


def test_a_file_over_the_limit_spoils_no_other(repo, monkeypatch):
    monkeypatch.setattr(commit_tree, "MAX_FILE_BYTES", 100)
    for name, size in {"a": 100, "b": 101, "c": 300_000, "d": 1}.items():
        repo.write(f"specs/{name}", "x" * size)
    assert list(contents(committed(repo), "specs").values()) == [b"x" * 100, TOO_LARGE, TOO_LARGE, b"x"]


def test_links_that_multiply_are_cut_short(repo, monkeypatch):
    monkeypatch.setattr(links, "MOST_LINKED_PATHS", 1000)
    repo.write("7/a.yaml", "a")
    for level in range(7):
        for number in range(10):
            link(repo, f"{level}/{number}", f"../{level + 1}")
    files = committed(repo).files("0")
    assert len(files) < 2000
    assert "" in files.values()


def test_a_damaged_repo_is_an_error_and_not_an_empty_file(repo):
    tree = committed(repo)
    blob = tree.files(".")["gitops.yaml"]
    repo.remove(f".git/objects/{blob[:2]}/{blob[2:]}")
    with pytest.raises(Fatal, match="git fsck"):
        tree.read(["gitops.yaml"])


@pytest.mark.parametrize("seed", range(8))
def test_a_commit_reads_as_its_checkout_does(repo, seed):
    """What was reviewed from disk is what sync reads from Git."""
    rng = random.Random(seed)
    folders = ["a", "a/b", "c", "c/d"]
    for folder in folders:
        repo.write(f"{folder}/f", folder)
    for number in range(6):
        parts = rng.choices(["..", "..", "a", "b", "c", "d", "f", "l0", "l1"], k=rng.randint(1, 3))
        link(repo, f"{rng.choice(folders)}/l{number}", "/".join(parts))
    link(repo, "a/to-d", "../c/d")

    def readable(tree):
        return {
            path: None if isinstance(data, Unreadable) else data for path, data in contents(tree, "a").items()
        }

    assert readable(committed(repo)) == readable(WorkingTree(repo.path))
