"""Following a ref, in a local repo and over HTTPS and SSH."""

import os
import shutil
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote

import pytest

from gitops_ctl.git import history, program, remote
from gitops_ctl.git.remote import Unreachable, open_source
from gitops_ctl.model.diagnostics import Fatal
from tests.support.git_server import GitServer
from tests.support.repo import git

PASSWORD = "s3cret/p@ss $(x)'"


@pytest.fixture(params=["path", "url"])
def url(request, repo):
    return str(repo.path) if request.param == "path" else repo.path.as_uri()


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


@pytest.fixture
def git_calls(tmp_path, monkeypatch):
    """Gives the command lines of the git processes started since it was last called."""
    log = tmp_path / "bin/log"
    log.parent.mkdir()
    log.touch()
    log.with_name("git").write_text(
        f'#!/bin/sh\nprintf "%s\\n" "$*" >> {log}\nexec {shutil.which("git")} "$@"\n'
    )
    log.with_name("git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{log.parent}:{os.environ['PATH']}")

    def drain():
        lines = log.read_text().splitlines()
        log.write_text("")
        return lines

    return drain


@pytest.fixture
def host(repo, tmp_path, monkeypatch):
    with closing(GitServer(tmp_path, "deploy", PASSWORD)) as server:
        monkeypatch.setenv("GIT_SSL_CAINFO", str(server.authority))
        yield server.host


@pytest.fixture
def silent_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        yield server, f"http://127.0.0.1:{server.getsockname()[1]}/repo"


def latest(root, url, ref=None):
    with open_source(root, url, ref) as source:
        tree = source.latest()
        assert b"name:" in tree.read(["gitops.yaml"])["gitops.yaml"]
        return tree.commit


def test_it_follows_commits_and_force_pushes(repo, url, tmp_path):
    first = repo.commit()
    with open_source(tmp_path, url, None) as source:
        assert source.latest().commit == first
        repo.write("a", "second")
        assert repo.commit() == source.latest().commit
        repo.git("reset", "--hard", first)
        assert source.latest().commit == first
        repo.write("a", "rewritten")
        repo.commit()
        assert source.latest().read(["a"]) == {"a": b"rewritten"}


def test_branches_tags_and_ids_name_a_commit(repo, url, tmp_path):
    untagged = repo.commit()
    old = repo.commit()
    for branch in ("old", "cafe"):
        repo.git("branch", branch)
    repo.git("tag", "light")
    repo.git("tag", "--annotate", "v1", "--message", "v1")
    repo.commit()
    repo.git("branch", "a/old")

    refs = ["old", "cafe", "refs/heads/old", "light", "v1", "refs/tags/v1"]
    assert {latest(tmp_path, url, ref) for ref in refs} == {old}
    assert {latest(tmp_path, url, ref) for ref in (untagged, untagged[:8])} == {untagged}


def test_an_old_server_still_gives_a_commit_by_its_id(repo, tmp_path):
    old = repo.commit()
    repo.commit()
    repo.git("config", "--global", "protocol.version", "0")
    assert latest(tmp_path, repo.path.as_uri(), old) == old


def test_a_sha256_repo_is_fetched(repo, tmp_path):
    repo.remove(".git")
    repo.git("init", "--object-format=sha256")
    assert repo.commit() == latest(tmp_path, repo.path.as_uri())


@pytest.mark.parametrize("ref", [None, "v1"])
def test_a_poll_that_finds_nothing_new_is_one_process(repo, url, ref, tmp_path, git_calls):
    repo.commit()
    repo.git("tag", "--annotate", "v1", "--message", "v1")
    with open_source(tmp_path, url, ref) as source:
        tree = source.latest()
        git_calls()
        assert source.latest() is tree
        assert len(git_calls()) == 1


def test_a_missing_ref_is_not_an_outage(repo, url, tmp_path):
    with pytest.raises(Fatal, match="no commit"):
        latest(tmp_path, url)
    repo.commit()
    for ref in ("typo", "ma*", "--upload-pack=false", "abcdef12", "1" * 40):
        with pytest.raises(Fatal, match="no branch, tag or commit") as raised:
            latest(tmp_path, url, ref)
        assert not isinstance(raised.value, Unreachable)


def test_a_tag_cannot_stand_in_for_a_branch(repo, url, tmp_path):
    repo.commit()
    repo.git("tag", "main")
    with pytest.raises(Fatal, match="both a branch and a tag"):
        latest(tmp_path, url, "main")


def test_it_recovers_from_an_outage(repo, url, tmp_path):
    repo.commit()
    with open_source(tmp_path, url, None) as source:
        source.latest()
        away = repo.path.rename(tmp_path / "away")
        with pytest.raises(Unreachable):
            source.latest()
        away.rename(repo.path)
        assert repo.commit() == source.latest().commit


def test_a_local_path_may_be_relative_bare_or_a_subfolder(repo, tmp_path):
    repo.write("deploy/gitops.yaml", "name: inner")
    commit = repo.commit()
    git(tmp_path, "clone", "--bare", "--", repo.path, "-bare.git")

    assert latest(repo.path, None) == latest(tmp_path, "-bare.git") == commit
    with open_source(tmp_path, "repo/deploy", None) as source:
        assert source.latest().read(["gitops.yaml"]) == {"gitops.yaml": b"name: inner"}


def test_a_url_is_never_an_option(tmp_path):
    with pytest.raises(Unreachable):
        latest(tmp_path, "--upload-pack=touch ran;:")
    assert not list(tmp_path.rglob("ran"))


def test_disk_use_is_bounded_and_ends_at_nothing(repo, tmp_path, scratch, monkeypatch):
    monkeypatch.setattr(remote, "FETCHES_PER_REPO", 2)
    monkeypatch.setattr(history, "DEPTH", 1)
    trees = []
    with open_source(tmp_path, repo.path.as_uri(), None) as source:
        for number in range(9):
            repo.write("data", os.urandom(100_000) + bytes([number]))
            repo.commit()
            trees.append(source.latest())
            assert all(tree.read(["data"])["data"] for tree in trees[-2:])
            assert sum(path.stat().st_size for path in scratch.rglob("*") if path.is_file()) < 450_000
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("password", [PASSWORD, quote(PASSWORD, safe="")])
def test_a_password_in_the_url_works_and_is_kept_nowhere(repo, host, password, home, scratch, git_calls):
    commit = repo.commit()
    repo.git("config", "--global", "credential.helper", "store")
    with open_source(home, f"https://deploy:{password}@{host}/repo", None) as source:
        assert source.latest().commit == commit
        assert source.description == f"https://***@{host}/repo"
        files = [path for folder in (home, scratch) for path in folder.rglob("*") if path.is_file()]
        assert [path for path in files if b"s3cret" in path.read_bytes()] == []
    assert "s3cret" not in "".join(git_calls())


@pytest.mark.parametrize("user", ["", "deploy@"])
def test_the_users_credential_helper_is_asked(repo, host, home, user):
    repo.git("config", "--global", "credential.helper", "store")
    (home / ".git-credentials").write_text(f"https://deploy:{quote(PASSWORD, safe='')}@{host}\n")
    assert repo.commit() == latest(home, f"https://{user}{host}/repo")


@pytest.mark.parametrize(
    ("login", "said"),
    [
        ("", "needs a login"),
        ("s3cret-token@", "needs a login"),
        ("deploy:s3cret-but/wrong@", "Authentication failed"),
        ("deploy:s3cret\n@", "line break"),
    ],
)
def test_a_refused_login_is_said_without_a_prompt_or_the_password(host, home, login, said):
    with pytest.raises(Fatal, match=said) as raised:
        latest(home, f"https://{login}{host}/repo")
    assert "s3cret" not in str(raised.value)
    assert isinstance(raised.value, Unreachable) or "\n" in login


def test_ssh_goes_through_the_users_own_command(repo, tmp_path, monkeypatch):
    ssh = tmp_path / "ssh"
    monkeypatch.setenv("GIT_SSH_COMMAND", str(ssh))
    ssh.write_text('#!/bin/sh\nfor last; do :; done\nexec sh -c "git ${last#git-}"\n')
    ssh.chmod(0o755)
    commit = repo.commit()
    for url in (f"git@127.0.0.1:{repo.path}", f"ssh://git@127.0.0.1{repo.path}"):
        assert latest(tmp_path, url) == commit

    ssh.write_text("#!/bin/sh\necho 'Permission denied (publickey).' >&2\nexit 255\n")
    with pytest.raises(Unreachable, match=r"git@127.0.0.1:repo: Permission denied \(publickey\)"):
        latest(tmp_path, "git@127.0.0.1:repo")


def test_a_silent_server_meets_a_time_limit(silent_server, tmp_path, monkeypatch):
    monkeypatch.setattr(program, "SECONDS", 0.2)
    with pytest.raises(Unreachable, match="did not finish"):
        latest(tmp_path, silent_server[1])


def test_a_git_that_was_killed_is_not_said_to_have_timed_out(tmp_path):
    with pytest.raises(program.GitFailed, match="git was killed by signal 9"):
        program.Git().run(tmp_path, "-c", "alias.die=!kill -9 $PPID", "die")


def test_closing_ends_a_poll_and_the_processes_under_it(silent_server, tmp_path):
    server, url = silent_server
    with ThreadPoolExecutor() as pool:
        with open_source(tmp_path, url, None) as source:
            poll = pool.submit(source.latest)
            connection, _ = server.accept()
        with pytest.raises(Unreachable, match="stopped"):
            poll.result(10)
    with connection:
        connection.settimeout(10)
        while connection.recv(4096):  # ends once git's HTTP child is gone
            pass
