"""Commit statuses, against servers on loopback that answer as GitHub and GitLab document."""

import asyncio
import ssl

import pytest

from gitops_ctl.api.app_status import Outcome
from gitops_ctl.daemon import commit_statuses, forges
from gitops_ctl.daemon.commit_statuses import CommitStatuses
from gitops_ctl.daemon.forges import CommitState, Forge, NotPosted, project_url, retry_after
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.sandbox.certificates import Identity
from gitops_ctl.sync.records.reports import AppReport
from tests.support import plain, specs
from tests.support.daemons import Daemon
from tests.support.receiver import Receiver
from tests.support.waiting import eventually, until

TOKEN = "t0ken-of-the-forge"


@pytest.mark.parametrize(
    ("repo_url", "is_gitlab", "expected"),
    [
        ("https://github.com/acme/platform.git", False, "https://api.github.com/repos/acme/platform"),
        ("https://bot:p/w@d@GitHub.com/acme/platform/", False, "https://api.github.com/repos/acme/platform"),
        ("git@github.com:acme/platform.git", False, "https://api.github.com/repos/acme/platform"),
        ("ssh://git@ssh.github.com:443/acme/platform", False, "https://api.github.com/repos/acme/platform"),
        ("https://acme.ghe.com/acme/platform", False, "https://api.acme.ghe.com/repos/acme/platform"),
        ("https://git.example.com:8443/a/b", False, "https://git.example.com:8443/api/v3/repos/a/b"),
        ("ssh://git@git.example.com:22/a/b/c.git", True, "https://git.example.com/api/v4/projects/a%2Fb%2Fc"),
        ("http://git.example.com/a/b", False, ""),
        ("file:///srv/a/b", False, ""),
        ("../platform", True, ""),
    ],
)
def test_the_api_follows_from_the_repos_url(repo_url, is_gitlab, expected):
    assert project_url(repo_url, is_gitlab=is_gitlab) == expected


def test_a_token_with_no_known_api_is_refused_and_leaves_the_environment(monkeypatch):
    monkeypatch.setenv(forges.GITLAB_TOKEN, TOKEN)
    with pytest.raises(Fatal, match=forges.URL_VARIABLE):
        forges.forge_from_environment(None)
    assert forges.forge_from_environment(None) is None


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"Retry-After": "7"}, 7),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1300"}, 300),
        (403, {"X-RateLimit-Remaining": "9", "X-RateLimit-Reset": "1300"}, 60),
        (409, {}, 0),
        (502, {}, 0),
        (401, {}, None),
        (422, {}, None),
    ],
)
def test_how_long_a_refusal_is_waited_out(status, headers, seconds):
    assert retry_after(status, headers, now=1000) == seconds


async def test_gitlab_gets_its_own_words_and_a_repeated_pending_is_no_fault():
    with Receiver(201) as gitlab:
        forge = Forge(True, f"http://{gitlab.host}/api/v4/projects/a%2Fb", TOKEN)
        gitlab.answers = [(400, {}, '{"message": "Cannot transition status via :enqueue from :pending"}')]
        await forge.post("abc", "gitops-ctl/x", CommitState.PENDING, "Being applied")
        gitlab.answers = [(409, {}, "{}")]
        with pytest.raises(NotPosted, match="409"):
            await forge.post("abc", "gitops-ctl/x", CommitState.FAILURE, "")
        await forge.post("abc", "gitops-ctl/x", CommitState.FAILURE, "\N{BUG} a\nb" + "c" * 500)
    (posted,) = gitlab.received
    assert posted.path == "/api/v4/projects/a%2Fb/statuses/abc"
    assert (posted.body["name"], posted.body["state"]) == ("gitops-ctl/x", "failed")
    description = posted.body["description"]
    assert len(description) == 140 and description.isprintable() and max(description) <= "\uffff"


async def test_a_forge_is_checked_against_the_systems_authorities(tmp_path, monkeypatch):
    authority = Identity.create("forge")
    authority.save(tmp_path / "ca")
    Identity.create("server", authority).save(tmp_path / "server")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    with Receiver(201, tls) as github:

        async def post():
            await Forge(False, f"https://{github.host}", TOKEN).post("abc", "x", CommitState.SUCCESS, "")

        with pytest.raises(NotPosted, match="Certificate"):
            await post()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.crt"))
        await post()
    assert len(github.received) == 1


class _Memory(dict):
    def get(self, topic):
        return super().get(topic, {})

    async def set(self, topic, sent):
        self[topic] = sent


async def test_each_commit_is_judged_by_the_apps_that_it_changed(monkeypatch):
    monkeypatch.setattr(commit_statuses, "_PAUSE_SECONDS", 0)
    with Receiver(201) as github:
        statuses = CommitStatuses(
            Forge(False, f"http://{github.host}", TOKEN), _Memory(), "x", lambda _: None
        )
        running, expected = asyncio.create_task(statuses.run()), []

        async def step(revision, posts, **apps):
            statuses.note_commit(revision)
            reports = [AppReport(name, Outcome(text[3:]), revision=text[:2]) for name, text in apps.items()]
            statuses.note_apps(revision, {each.name: each for each in reports})
            expected.extend(posts)
            await until(lambda: len(github.received) >= len(expected))

        await step("c1", ["c1 failure"], a="c1 Failed")
        await step("c2", ["c2 pending"], a="c1 Failed", b="c2 Applied")
        await step("c3", ["c3 success"], a="c1 Failed", b="c2 Applied")
        await step("c4", ["c4 success"], a="c4 Healthy", b="c2 Applied")  # c1 stays a failure
        await step("c5", ["c5 failure", "c2 failure"], a="c4 Stalled", b="c5 Stalled")
        await step("c5", ["c5 success"], a="c4 Healthy", b="c5 Healthy")
        await step("c6", ["c6 success"], a="c4 Healthy", b="c5 Stalled")
        running.cancel()
    assert [f"{each.path[-2:]} {each.body['state']}" for each in github.received] == expected


def test_a_commit_is_pending_until_it_is_healthy_and_a_restart_repeats_nothing(repo, cluster):
    space = cluster.namespace()
    repo.settings(clusters={"prod": {}})
    repo.write("specs/api.yaml", plain.deployment(space, "api"))
    first = repo.commit()
    with Receiver(201) as github:
        env = {forges.GITHUB_TOKEN: f"{TOKEN}\n", forges.URL_VARIABLE: f"http://{github.host}/repos/a/b/"}

        def states(revision):
            path = f"/repos/a/b/statuses/{revision}"
            return [each.body["state"] for each in github.received if each.path == path]

        github.answers = [(429, {"Retry-After": "3"}, "{}")]
        with cluster.pods_paused():
            daemon = Daemon(repo, cluster, "--cluster", "prod", "-v", env=env)
            daemon.synced()
            eventually(lambda: states(first) == ["pending"])
        eventually(
            lambda: (
                ':"success"' in "".join(cluster.get("GitSync", repo.name)["metadata"]["annotations"].values())
            )
        )
        daemon.process.signal()
        daemon.process.wait()
        Daemon(repo, cluster, "--cluster", "prod", env=env).rests()
        repo.write("specs/bad.yaml", specs.website(space, "site", replicas="many"))
        second = repo.commit()
        eventually(lambda: states(second)[-1:] == ["failure"])
    assert states(first) == ["pending", "success"]
    assert github.received[0].at - github.refused[0].at >= 3
    last = github.received[-1]
    assert last.headers["Authorization"] == f"Bearer {TOKEN}" and TOKEN not in daemon.log
    assert last.body["context"] == f"gitops-ctl/{repo.name}/prod"
    assert last.body["description"].startswith("Failed: specs: specs/bad.yaml:")
