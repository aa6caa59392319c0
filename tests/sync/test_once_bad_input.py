"""A pass that cannot run says why in one message, and one that can goes on past what is invalid."""

import socket

import pytest

from tests.support.pruning import sync, uid
from tests.support.specs import config_map, document, website


def refusal(done):
    assert (done.returncode, done.stdout) == (2, ""), done
    assert "Traceback" not in done.stderr
    assert done.stderr.count("Error:") == 1, done
    return done.stderr


def test_an_unusable_repo_gives_one_message_and_no_request(repo, proxy):
    assert "no commit" in refusal(repo.run("sync", "--once"))
    repo.write("gitops.yaml", "specs: [specs]\n")
    repo.commit()
    assert "needs a `name`" in refusal(repo.run("sync", "--once"))
    assert "nosuch" in refusal(repo.run("sync", "--once", "--ref", "nosuch"))
    assert "nowhere" in refusal(repo.run("sync", "--once", "--repo", repo.path / "nowhere"))
    repo.write("gitops.yaml", "name: shop\nprun: {}\n")
    repo.commit()
    assert "gitops.yaml:2:1" in refusal(repo.run("sync", "--once"))
    assert proxy.requests == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--wait"], "--wait needs --once"),
        (["--once", "--timeout", "nan", "--wait"], "--timeout"),
        (["--once", "--interval", "1"], "is for the daemon"),
        (["--once", "--cleanup-hook", ""], "does not start with a program"),
        (["--once", "--cleanup-hook", "no-such-program"], "does not start with a program"),
        (["--once", "--cleanup-hook", "sh 'open"], "No closing quotation"),
    ],
)
def test_flags_that_cannot_work_are_refused(repo, flags, message):
    repo.commit()
    assert message in refusal(repo.run("sync", *flags))


def test_an_unreachable_cluster_or_a_missing_permission_gives_one_message(repo, cluster):
    name = cluster.namespace()
    repo.write("specs/a.yaml", config_map(name, "a"))
    repo.commit()
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{unlistened.getsockname()[1]}"
        done = repo.run("sync", "--once", "--kubeconfig", cluster.kubeconfig_for(server=server))
    assert f"cannot reach the API server at {server}" in refusal(done)

    cluster.create(document("v1", "ServiceAccount", name, "nobody"))
    powerless = cluster.kubeconfig_for(token=cluster.token(name, "nobody"))
    assert "add the rule {apiGroups:" in refusal(repo.run("sync", "--once", "--kubeconfig", powerless))


def test_invalid_specs_keep_their_last_state_while_the_rest_goes_on(repo, cluster):
    name = cluster.namespace()
    sync(repo, website(name, "a"), website(name, "b"), config_map(name, "old"))
    good, before = repo.git("rev-parse", "HEAD"), cluster.get("Deployment", name, "a")["spec"]
    repo.write("specs/all.yaml", website(name, "a", image="site:latest"), website(name, "b", replicas=2))
    repo.write("specs/more.yaml", website(name, "c", replica=2))
    repo.commit()
    repo.write("specs/draft.yaml", config_map(name, "draft"))

    done = repo.run("sync", "--once")
    assert done.returncode == 1
    for said in (
        "specs/all.yaml:7:",
        "pin the image",
        "specs/more.yaml:8:",
        "`replicas`",
        "uncommitted changes",
    ):
        assert said in done.stderr
    assert done.stdout.endswith("1 pruned, 0 held, 2 failed\n")
    assert cluster.get("Deployment", name, "a")["spec"] == before
    assert cluster.get("Deployment", name, "b")["spec"]["replicas"] == 2
    assert not uid(cluster, "ConfigMap", name, "draft")
    assert cluster.get("GitSync", repo.name)["status"]["revision"] == good
