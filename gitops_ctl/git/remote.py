"""Where `sync` gets its commits: a local repo, read in place, or a remote one, polled and fetched."""

import re
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from threading import Lock
from typing import Protocol

from gitops_ctl.git import history
from gitops_ctl.git.commit_tree import CommitTree
from gitops_ctl.git.fetch_folder import fetch_folder
from gitops_ctl.git.local import LocalRepo, MissingRef, NotARepo, ambiguous, shown
from gitops_ctl.git.program import FETCH, FETCH_SECONDS, Git, GitFailed
from gitops_ctl.git.remote_url import RemoteUrl
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.redaction import one_line

FETCHES_PER_REPO = 50  # starting a new bare repo after this many bounds the disk use without `git gc`

_URL = re.compile(r"[^/]{2,}:")  # git's rule for a URL: a colon before the first slash, except after a drive
_BRANCHES, _TAGS = "+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*"
_COMMIT_ID = re.compile(r"[0-9a-fA-F]{4,64}")


class Unreachable(Fatal):
    """The repo cannot be reached, or refuses the credentials."""


class CommitSource(Protocol):
    description: str  # safe to show

    def latest(self) -> CommitTree:
        """What the ref points at now. It stays readable until there are two newer ones."""

    def last_fetched(self) -> CommitTree | None:
        """The newest commit that this or an earlier process fetched from a remote. Needs no network."""

    def close(self) -> None:
        """Also ends a `latest` that another thread is in."""


@contextmanager
def open_source(
    root: Path, url: str | None, ref: str | None, keep_in: Path | None = None
) -> Iterator[CommitSource]:
    """With `keep_in`, a remote's last commit stays under that folder for the next process."""
    source: CommitSource
    if url and _URL.match(url):
        source = _Remote(RemoteUrl.parse(url), ref or "HEAD", keep_in)
    else:
        source = _Local((root / Path(url or ".").expanduser()).resolve(), ref or "HEAD", named=bool(url))
    with closing(source):
        yield source


def _describe(place: str, ref: str) -> str:
    return place if ref == "HEAD" else f"{place} at {shown(ref)}"


class _Local:
    def __init__(self, folder: Path, ref: str, *, named: bool) -> None:
        self.description = _describe(one_line(str(folder)), ref)
        self._git = Git()
        self._repo = LocalRepo(folder, self._git)
        self._ref = ref
        self._named = named
        self._last: CommitTree | None = None

    def latest(self) -> CommitTree:
        try:
            tree = self._repo.tree(self._ref)
        except NotARepo as error:
            if self._named or self._last:
                raise Unreachable(str(error)) from None
            raise
        last = self._last
        if not last or (last.commit, last.git_dir, last.prefix) != (tree.commit, tree.git_dir, tree.prefix):
            self._last = last = tree
        return last

    def last_fetched(self) -> None:
        return None

    def close(self) -> None:
        self._git.close()


class _Remote:
    def __init__(self, url: RemoteUrl, ref: str, keep_in: Path | None) -> None:
        self.description = _describe(url.shown, ref)
        self._url = url
        self._ref = ref
        self._git = Git()
        self._busy = Lock()
        self._cleanup = ExitStack()
        self._folder = self._cleanup.enter_context(fetch_folder(keep_in, [url.shown, ref]))
        self._last = self._folder / "last"  # names the repo and the commit of the last fetch that finished
        self._repo: Path | None = None
        self._fetches = 0
        self._trees: deque[CommitTree] = deque(maxlen=2)
        self._pinned = False  # the ref is a commit id, which never moves

    def latest(self) -> CommitTree:
        with self._busy:
            if self._pinned:
                return self._trees[-1]
            name, commit = self._poll()
            if self._trees and self._trees[-1].commit == commit:
                return self._trees[-1]
            try:
                self._trees.append(self._fetch_ref(name, commit) if name else self._fetch_commit())
                self._pinned = not name
                self._remember(self._trees[-1])
            except Unreachable:
                self._repo = None  # a fetch cut short leaves locks and half a pack
                raise
            finally:
                self._remove_unused_repos()
            return self._trees[-1]

    def last_fetched(self) -> CommitTree | None:
        with self._busy, suppress(OSError, ValueError, MissingRef):
            if not self._trees:
                repo, commit = self._last.read_text().split()
                self._trees.append(self._tree(self._folder / repo, commit))
        return self._trees[-1] if self._trees else None

    def close(self) -> None:
        self._git.close()
        with self._busy:
            self._cleanup.close()

    def _remember(self, tree: CommitTree) -> None:
        draft = self._last.with_suffix(".new")
        draft.write_text(f"{tree.git_dir.name} {tree.commit}")
        draft.replace(self._last)

    def _remove_unused_repos(self) -> None:
        """Before the first fetch has finished, an earlier process's repo is still needed."""
        used = {self._repo, *(tree.git_dir for tree in self._trees)}
        if not self._trees and self._last.exists():
            used.add(self._folder / self._last.read_text().partition(" ")[0])
        for unused in set(filter(Path.is_dir, self._folder.iterdir())) - used:
            shutil.rmtree(unused)

    def _poll(self) -> tuple[str, str]:
        """The ref's full name and its commit; two empty strings if it can only be a commit id."""
        ref = self._ref
        full = ref == "HEAD" or ref.startswith("refs/")
        names = [ref] if full else [f"refs/heads/{ref}", f"refs/tags/{ref}"]
        # Git sends these flags to the server, but not the patterns. They leave out the pull requests' refs.
        only = ("--heads", "--tags") if names[0].startswith(("refs/heads/", "refs/tags/")) else ()
        patterns = [name + peeled for name in names for peeled in ("", "^{}")]
        listing = self._run_git(self._folder, "ls-remote", *only, "--", self._url.address, *patterns)
        ids = {name: id_ for id_, _, name in (line.partition("\t") for line in listing.splitlines())}
        found = [name for name in names if name in ids]
        if len(found) > 1:
            raise ambiguous(ref)
        # A full commit id means that commit, even if a branch has the same name.
        if _COMMIT_ID.fullmatch(ref) and (not found or len(ref) in (40, 64)):
            return "", ""
        if not found:
            raise self._missing()
        return found[0], ids.get(found[0] + "^{}", ids[found[0]])

    def _fetch_ref(self, name: str, commit: str) -> CommitTree:
        repo = self._repo_for(commit)
        self._fetch(repo, f"--depth={history.DEPTH}", "--", self._url.address, f"+{name}:refs/fetched")
        return self._tree(repo, "refs/fetched")  # not `commit`: the ref may have moved again

    def _fetch_commit(self) -> CommitTree:
        if len(self._ref) in (40, 64):
            with suppress(Unreachable):  # not every server hands out a commit by its id
                return self._fetch_ref(self._ref, self._ref)
        repo = self._repo_for(self._ref)
        self._fetch(repo, "--prune", "--", self._url.address, _BRANCHES, _TAGS)
        return self._tree(repo, self._ref)

    def _repo_for(self, commit: str) -> Path:
        if self._repo is None or self._fetches >= FETCHES_PER_REPO:
            self._repo, self._fetches = self._new_repo(commit), 0
        self._fetches += 1
        return self._repo

    def _new_repo(self, commit: str) -> Path:
        repo = Path(mkdtemp(dir=self._folder))
        hashing = "sha256" if len(commit) > 40 else "sha1"
        self._git.run(repo, "init", "--bare", "--quiet", "--template=", f"--object-format={hashing}")
        return repo

    def _deepen(self, repo: Path, commit: str) -> Path:
        with self._busy, suppress(Unreachable):
            if (repo / "shallow").exists():
                self._fetch(repo, "--unshallow", "--", self._url.address, _BRANCHES)
            self._fetch(repo, "--", self._url.address, commit)
        return repo

    def _tree(self, repo: Path, ref: str) -> CommitTree:
        try:
            commit = self._git.run(repo, "--git-dir=.", "rev-parse", "--verify", f"{ref}^{{commit}}")
        except GitFailed:
            raise self._missing() from None
        return CommitTree(repo, commit.strip(), git=self._git, deepen=partial(self._deepen, repo))

    def _fetch(self, repo: Path, *args: str) -> None:
        self._run_git(repo, *FETCH, *args, seconds=FETCH_SECONDS)

    def _run_git(self, folder: Path, *args: str, seconds: float | None = None) -> str:
        try:
            return self._git.run(folder, *self._url.options, *args, env=self._url.env, seconds=seconds)
        except GitFailed as failure:
            said = self._url.hide(str(failure))
            if "terminal prompts disabled" in said:
                said = "it needs a login: set up a Git credential helper, or put one in the URL"
            raise Unreachable(f"cannot fetch {self._url.shown}: {said}") from None

    def _missing(self) -> MissingRef:
        if self._ref == "HEAD":
            return MissingRef(
                f"{self._url.shown} has no commit on its default branch: push one, or use --ref"
            )
        return MissingRef(f"{self._url.shown} has no branch, tag or commit {shown(self._ref)}")
