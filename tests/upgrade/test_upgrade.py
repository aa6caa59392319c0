"""Today's code takes over the repos and the cluster that release 0.1.0 left. capture.py tells their story."""

from base64 import b64decode
from contextlib import closing
from pathlib import Path

import pytest

from gitops_ctl.model.identity import Key
from gitops_ctl.sandbox.control_plane import Sandbox
from tests.support.cluster import Cluster
from tests.support.plain import actions, sync
from tests.support.specs import document
from tests.upgrade.stored import Capture

CAPTURE = Capture(Path(__file__).with_name("0.1.0"))
HELD = {"PersistentVolumeClaim/tools/data", "TeamNamespace/closed"}
QUEUES = {f"ConfigMap/batch/queue-{n}" for n in range(12)}


@pytest.fixture
def cluster(tmp_path_factory):
    """A sandbox of its own, because the shared one has today's CRDs."""
    with Sandbox(tmp_path_factory.mktemp("old")).running() as sandbox, closing(Cluster(sandbox)) as restored:
        CAPTURE.restore_objects(restored)
        yield restored


def having(action, changes):
    return {name for name, found in actions(changes).items() if found == action}


def lost(cluster):
    """The captured objects that are gone, going, or there under another UID."""

    def survives(obj):
        meta = (cluster.get(obj) or {}).get("metadata", {})
        return meta.get("uid") == obj["metadata"]["uid"] and "deletionTimestamp" not in meta

    return {str(Key.of(obj)) for obj in CAPTURE.objects() if not survives(obj)}


def approve(repo, *entries):
    repo.write("gitops.yaml", repo.read("gitops.yaml") + f"prune: {{allow: [{', '.join(entries)}]}}\n")


def render_and_sync(repo, code):
    result = repo.run("render")
    assert result.returncode == 0, result
    return sync(repo, code=code)


def test_all_that_the_last_release_left_survives_and_is_still_managed(cluster, make_repo, tools, monkeypatch):
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(CAPTURE.age_key))
    platform, batch, paused = (CAPTURE.restore_repo(make_repo(), n) for n in ("platform", "batch", "paused"))
    for repo in (platform, batch, paused):
        assert cluster.get("GitSync", repo.name)["status"]["attemptedRevision"] == repo.git(
            "rev-parse", "HEAD"
        )
        assert (result := repo.run("validate")).returncode == 0, result

    # `status` reads the old GitSyncs before any sync has rewritten them.
    shown = platform.run("status").output
    assert all(text in shown for text in (*HELD, "an incident")), shown

    # The first syncs keep every object, hold and suspension, and run no Job again.
    changes = render_and_sync(platform, code=1)
    assert having("held", changes) == {*HELD, "Website/shop/frozen"}  # its new default probe waits
    assert not having("pruned", changes) and not having("created", changes)
    assert all(name.endswith("/shop/frozen") for name in having("failed", changes))  # it is suspended
    assert having("held", render_and_sync(batch, code=1)) == QUEUES
    paused.run("sync", "--once")
    assert cluster.get("GitSync", "paused")["status"]["suspended"] == "a freeze"
    assert lost(cluster) == set()
    assert cluster.get("Job", "tools", "migrate") is None
    assert cluster.get("Deployment", "shop", "frozen")["spec"]["replicas"] == 3
    assert cluster.get("ConfigMap", "paused", "flags")["data"] == {"mode": "hand"}
    assert b64decode(cluster.get("Secret", "shop", "login")["data"]["password"]) == b"not-a-real-one"

    # Resuming undoes the edits that were made meanwhile.
    assert platform.run("resume", "Website/shop/frozen").returncode == 0
    assert paused.run("resume").returncode == 0
    sync(paused)
    assert cluster.get("ConfigMap", "paused", "flags")["data"] == {"mode": "git"}

    # What leaves Git is pruned, approvals release the old holds, and the orphan is taken back.
    for path in ("blog/journal", "shop/staging", "tools/widget", "tools/seed"):
        platform.remove(f"specs/{path}.yaml")
    platform.write("specs/blog/.gitkeep", "")
    platform.write("specs/tools/kept.yaml", document("v1", "ConfigMap", "tools", "kept", data={"a": "b"}))
    approve(platform, "PersistentVolumeClaim/tools/data", "Namespace/closed")
    approve(batch, "ConfigMap/batch/queue-*")
    render_and_sync(platform, code=0)
    render_and_sync(batch, code=0)
    assert cluster.get("Deployment", "shop", "frozen")["spec"]["replicas"] == 1
    assert cluster.get("ConfigMap", "tools", "kept")["data"] == {"a": "b"}
    assert cluster.get("Job", "tools", "migrate") is None
    sites = {
        f"{kind}/{site}"
        for kind in ("Website", "Deployment", "Service")
        for site in ("blog/journal", "shop/checkout-staging")
    }
    others = {"ReleaseBinding/shop/staging", "Widget/tools/one", "Job/tools/seed", "Namespace/closed"}
    assert {name for name in lost(cluster) if "/closed/" not in name} == sites | others | HELD | QUEUES
