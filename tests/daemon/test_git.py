"""The daemon follows a ref, and outlasts whatever Git and its commits do."""

import asyncio
import hmac
import socket
from contextlib import closing
from itertools import count

import pytest

from gitops_ctl.daemon.poller import GitPoller, Polled
from gitops_ctl.git.remote import Unreachable
from gitops_ctl.runtime.events import EventStream
from tests.support import specs
from tests.support.daemons import Daemon, events, plain_repo
from tests.support.git_server import GitServer
from tests.support.waiting import eventually

SECRET = "open sesame"
WITH_HOOK = {"GITOPS_CTL_WEBHOOK_SECRET": f"{SECRET}\n"}
PASSWORD = "pa55-w0rd"


def signed(body, secret=SECRET):
    return {"X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()}


def set_colour(repo, namespace, colour):
    repo.write("specs/settings.yaml", specs.config_map(namespace, "settings", colour=colour))
    return repo.commit()


def test_a_branch_is_followed_through_a_force_push(repo, cluster):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    daemon = Daemon(repo, cluster, "--repo", repo.path.as_uri(), "--ref", "main")
    first = daemon.synced()["revision"]
    repo.write("specs/extra.yaml", specs.config_map(namespace, "extra"))
    daemon.synced(set_colour(repo, namespace, "green"))
    assert settings() == {"colour": "green"}

    repo.git("reset", "--hard", first)
    (hold,) = daemon.reports("Held", set_colour(repo, namespace, "blue"))["held"]
    assert settings() == {"colour": "blue"} and cluster.get("ConfigMap", namespace, "extra")
    repo.settings(prune={"allow": [hold["approval"]]})
    daemon.push()
    assert cluster.get("ConfigMap", namespace, "extra") is None


def test_an_older_commit_and_another_repo_of_the_same_name_change_nothing(repo, make_repo, cluster):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    daemon = Daemon(repo, cluster)
    newest = daemon.synced(set_colour(repo, namespace, "green"))["revision"]
    repo.git("reset", "--hard", "HEAD~")
    assert "is older than" in str(daemon.reports("SourceUnavailable"))
    repo.git("reset", "--hard", newest)
    daemon.synced(newest)

    other = make_repo()
    other.name = repo.name
    other.settings()
    set_colour(other, namespace, "blue")
    refused = other.run("sync")
    assert refused.returncode == 2 and "shares no history" in refused.stderr
    assert settings() == {"colour": "green"}


def test_a_tag_is_followed_and_its_branch_is_not(repo, cluster):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    repo.git("tag", "--annotate", "--message=Release", "live")
    daemon = Daemon(repo, cluster, "--repo", repo.path.as_uri(), "--ref", "live")
    daemon.synced()
    set_colour(repo, namespace, "green")
    daemon.rests()
    assert settings() == {"colour": "red"}

    repo.git("tag", "--force", "--annotate", "--message=Release", "live")
    daemon.synced()
    repo.git("tag", "--delete", "live")
    assert "has no branch, tag or commit" in str(daemon.reports("SourceUnavailable"))
    assert settings() == {"colour": "green"}


def test_a_push_is_applied_at_once_whichever_replica_hears_of_it(repo, cluster):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    leader = Daemon(repo, cluster, interval=3600, env=WITH_HOOK)
    leader.synced()
    standby = Daemon(repo, cluster, interval=3600, env=WITH_HOOK)
    standby.logged("standing by")
    body = b"\xff not even JSON"

    for colour, replica, proof in [
        ("github", leader, signed(body)),
        ("gitlab", leader, {"X-Gitlab-Token": SECRET}),
        ("relayed", standby, signed(body)),
        ("relayed again", standby, signed(body)),
    ]:
        revision = set_colour(repo, namespace, colour)
        assert replica.http("/hook", body, proof)[0] == 202
        leader.synced(revision)
        assert settings() == {"colour": colour}

    for proof in [{}, signed(b"another"), signed(body, ""), {"X-Gitlab-Token": ""}, {"X-Gitlab-Token": "é"}]:
        assert leader.http("/hook", body, proof)[0] == 401
    assert leader.http("/hook")[0] == 405
    assert leader.http("/hook", b"", {"X-Gitlab-Token": SECRET * 1000})[0] == 400
    too_large = 25 * 2**20 + 1
    assert leader.http("/hook", b"", {"X-Gitlab-Token": SECRET, "Content-Length": too_large})[0] == 413
    assert leader.http("/hook", iter([bytes(too_large)]), {"X-Gitlab-Token": SECRET})[0] == 413  # chunked
    assert leader.http("/hook", bytes(too_large - 1), {"X-Gitlab-Token": SECRET})[0] == 202
    assert SECRET not in leader.log
    assert "Traceback" not in leader.log


def test_a_private_repo_goes_down_and_is_still_enforced_with_no_password_shown(repo, cluster, tmp_path):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    with closing(GitServer(tmp_path, "robot", PASSWORD)) as server:
        url, login = f"https://robot:{PASSWORD}@{server.host}/repo", server.login
        server.login = "another"
        daemon = Daemon(repo, cluster, "-v", "--repo", url, env={"GIT_SSL_CAINFO": server.authority})
        daemon.logged("cannot fetch")
        assert (daemon.http("/healthz")[0], daemon.http("/readyz")[0]) == (200, 503)
        server.login = login
        shown = [daemon.synced()]

        server.login = "another"
        shown.append(daemon.reports("SourceUnavailable"))
        server.login = login
        revision = daemon.synced(set_colour(repo, namespace, "green"))["revision"]

    daemon.logged("(?i)failed to connect|refused")
    shown.append(daemon.reports("SourceUnavailable"))
    assert shown[-1]["revision"] == revision
    cluster.delete("ConfigMap", namespace, "settings")
    eventually(lambda: settings() == {"colour": "green"})
    on_record = ("Warning", "SourceUnavailable", f"GitSync/{repo.name}")
    eventually(lambda: on_record in [each[:3] for each in events(cluster, "default")])
    assert PASSWORD not in f"{daemon.log} {shown} {events(cluster, 'default')} {daemon.http('/metrics')}"


def test_a_new_leader_that_cannot_reach_git_rolls_nothing_back(repo, cluster, tmp_path):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    leader = Daemon(repo, cluster)
    leader.synced()
    link = tmp_path / "link"
    link.symlink_to(repo.path)
    standby = Daemon(repo, cluster, "--repo", link.as_uri())
    standby.logged("standing by")
    link.unlink()
    standby.logged("cannot fetch")
    before = leader.synced(set_colour(repo, namespace, "green"))

    leader.process.signal()
    after = standby.reports("SourceUnavailable")
    assert (after["revision"], after["counts"]) == (before["revision"], before["counts"])
    assert settings() == {"colour": "green"}

    set_colour(repo, namespace, "blue")
    link.symlink_to(repo.path)
    standby.synced()
    assert settings() == {"colour": "blue"}


def test_a_new_leader_that_cannot_reach_git_does_not_undo_half_a_commit(repo, cluster, proxy, tmp_path):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    leader = Daemon(repo, cluster)
    leader.synced()
    link = tmp_path / "link"
    link.symlink_to(repo.path)
    standby = Daemon(repo, cluster, "--repo", link.as_uri(), "--lease-seconds", "2")
    standby.logged("standing by")
    link.unlink()
    standby.logged("cannot fetch")
    proxy.blackhole(path="/configmaps/stuck")
    repo.write("specs/stuck.yaml", specs.config_map(namespace, "stuck"))
    set_colour(repo, namespace, "green")
    eventually(lambda: settings() == {"colour": "green"})

    leader.process.signal()
    standby.reports("SourceUnavailable")
    assert settings() == {"colour": "green"}


def test_a_broken_commit_leaves_the_last_one_enforced_until_its_fix(repo, cluster):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    daemon = Daemon(repo, cluster)
    good = daemon.synced()["revision"]

    for path, text in [
        ("specs/settings.yaml", "data: [unclosed"),
        ("gitops.yaml", "name: [unclosed"),
        ("gitops.yaml", "name: renamed"),
    ]:
        repo.write(path, text)
        status = daemon.reports("Failed", repo.commit())
        assert status["revision"] == good
        assert status["errors"][0].startswith(path)
        assert settings() == {"colour": "red"}
        cluster.patch("ConfigMap", namespace, "settings", {"data": {"colour": "by hand"}})
        eventually(lambda: settings() == {"colour": "red"})
    on_record = ("Warning", "InvalidCommit", f"GitSync/{repo.name}")
    eventually(lambda: on_record in [each[:3] for each in events(cluster, "default")])

    repo.settings()
    assert daemon.synced(set_colour(repo, namespace, "green"))["errors"] == []
    assert settings() == {"colour": "green"}


def test_the_newest_commit_supersedes_retries(repo, cluster, proxy):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    daemon = Daemon(repo, cluster)
    daemon.synced()
    refusal = proxy.answer(403, times=None, when=lambda request: b"forbidden-colour" in request.body)
    daemon.reports("Failed", set_colour(repo, namespace, "forbidden-colour"))
    eventually(lambda: refusal.hits > 1)

    daemon.synced(set_colour(repo, namespace, "green"))
    proxy.heal()
    daemon.rests()
    assert settings() == {"colour": "green"}
    applies = [each for each in proxy.writes() if each.path.endswith("/settings")]
    assert applies[-1].json()["data"] == {"colour": "green"}


async def test_a_failure_that_differs_only_in_its_timing_is_told_once():
    timings, news = count(), []

    class Down:
        def latest(self):
            raise Unreachable(f"failed to connect after {next(timings)} ms")

    stream, polls = EventStream(), asyncio.Queue()
    poller = GitPoller(Down(), None, 0.001, stream)
    stream.subscribe(Polled, lambda polled: polled.is_news and news.append(poller.error))
    stream.subscribe(Polled, polls.put_nowait)
    following = asyncio.create_task(poller.run())
    for _ in range(5):
        await asyncio.wait_for(polls.get(), 20)
    following.cancel()
    assert news == ["failed to connect after 0 ms"]


def test_sigterm_ends_a_fetch_that_hangs(repo, cluster):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(30)
        daemon = repo.start("sync", "--repo", f"http://127.0.0.1:{silent.getsockname()[1]}/repo")
        with silent.accept()[0]:
            daemon.signal()
            assert daemon.wait(30) == 0
    assert "error" not in daemon.stderr


@pytest.mark.parametrize(
    ("settings", "args", "message"),
    [
        ("name: fine", ["--ref", "absent"], "absent"),
        ("name: [", [], "gitops.yaml"),
        ("{}", [], "needs a `name`"),
    ],
)
def test_a_daemon_that_could_never_work_ends_at_its_start(repo, proxy, settings, args, message):
    repo.write("gitops.yaml", settings)
    repo.commit()
    result = repo.run("sync", *args)
    assert result.returncode == 2
    assert message in result.stderr
    assert proxy.writes(leases=True) == []
