"""A Git repo on this machine."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from gitops_ctl.git.commit_tree import CommitTree
from gitops_ctl.git.program import FETCH, FETCH_SECONDS, Git, GitFailed
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.redaction import one_line, without_credentials

_AMBIGUOUS = "' is ambiguous"  # git's warning about a name that is both a branch and a tag


class NotARepo(Fatal):
    pass


class MissingRef(Fatal):
    pass


def shown(ref: str) -> str:
    return f"'{one_line(without_credentials(ref))}'"


def ambiguous(ref: str) -> Fatal:
    """Git would pick the tag, so whoever may push tags could stand in for a protected branch."""
    return Fatal(f"{shown(ref)} is both a branch and a tag: put refs/heads/ or refs/tags/ before it")


class LocalRepo:
    """`root` is a working tree, a folder inside one, or a bare repo."""

    def __init__(self, root: Path, git: Git | None = None) -> None:
        self._root = root
        self._git = git or Git()

    def tree(self, ref: str = "HEAD") -> CommitTree:
        # One process answers everything: a daemon asks many times a second.
        ask = ("rev-parse", "--absolute-git-dir", "--show-prefix", "--verify", "--end-of-options")
        try:
            answer = self._git.run(self._root, *ask, f"{ref}^{{commit}}", refuse=_AMBIGUOUS)
        except GitFailed as failure:
            raise self._explain(ref, failure) from None
        git_dir, *prefix, commit = answer.removesuffix("\n").split("\n")
        if not commit.isalnum():  # rev-parse reads ^main as a revision to leave out
            raise MissingRef(f"{shown(ref)} is not a branch, tag or commit")
        return CommitTree(
            Path(git_dir), commit, "\n".join(prefix), self._git, partial(self._deepen, Path(git_dir))
        )

    def _deepen(self, git_dir: Path, commit: str) -> Path:
        """Fetches what a shallow or stale clone lacks from its remote. No local branch moves."""
        with suppress(GitFailed):
            remotes = self._git.run(self._root, "remote").split()
            for remote in ["origin"] if "origin" in remotes else remotes[:1]:
                if self._is_shallow():
                    self._git.run(git_dir, *FETCH, "--unshallow", "--", remote, seconds=FETCH_SECONDS)
                # Git does not connect if it has the commit already.
                self._git.run(git_dir, *FETCH, "--", remote, commit, seconds=FETCH_SECONDS)
        return git_dir

    def _is_shallow(self) -> bool:
        return self._git.run(self._root, "rev-parse", "--is-shallow-repository").strip() == "true"

    def has_commit(self) -> bool:
        """Whether HEAD points at a commit. False outside a repo."""
        try:
            self.tree()
        except (MissingRef, NotARepo):
            return False
        return True

    def is_dirty(self) -> bool:
        """Whether anything under the root differs from HEAD, new files included."""
        try:
            return bool(
                self._git.run(self._root, "status", "--porcelain", "--untracked-files=normal", "--", ".")
            )
        except GitFailed as failure:
            raise self._explain("HEAD", failure) from None

    def _explain(self, ref: str, failure: GitFailed) -> Fatal:
        said = str(failure)
        if "not a git repository" in said:
            return NotARepo(f"{self._root} is not in a Git repo: run `git init`, then commit your specs")
        if said.startswith("cannot change to"):
            return NotARepo(f"{self._root} is not a folder")
        if "dubious ownership" in said:
            return Fatal(f"{said}: if you trust its owner, add it to git's safe.directory setting")
        if _AMBIGUOUS in said:
            return ambiguous(ref)
        if "Needed a single revision" not in said:
            return Fatal(f"cannot read the Git repo at {self._root}: {said}")
        if ref == "HEAD":
            return MissingRef(f"{self._root} has no commit yet: run `git add . && git commit`")
        missing = f"{self._root} has no branch, tag or commit {shown(ref)}"
        if not self._is_shallow():
            return MissingRef(missing)
        fetch = "git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'"
        return MissingRef(
            f"{missing}, and is a shallow clone: run `{fetch}`, or give actions/checkout `fetch-depth: 0`"
        )
