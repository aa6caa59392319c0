"""kill -9 between any two writes leaves nothing that a restart cannot finish."""

import json
import random
import re
import signal
from functools import partial

from tests.support import specs
from tests.support.daemons import NEW_IMAGE, is_ready, platform, workloads
from tests.support.pruning import anchored, secret, sync, uid
from tests.support.waiting import eventually

KINDS = (
    "Website ReleaseBinding Profile Release Target Deployment Service ConfigMap ServiceAccount RoleBinding"
)


def commits(namespace):
    """Everything applied; then a promotion with some pruning; then all but one site finalized."""
    team, _, shop, _, eu, _, _, _ = first = platform(namespace)
    promoted = [
        specs.release(namespace, "v2", "app", NEW_IMAGE),
        specs.profile(namespace, "prod", "v2", {"tier": "prod"}),
        specs.document("v1", "ServiceAccount", namespace, "robot"),
    ]
    return [first, [team, shop, eu, *promoted], [team, shop]]


def settled_state(cluster, record, namespace, revision):
    """What is there, who owns and holds it, and what it runs."""
    record = cluster.get("GitSync", record)
    assert record["status"]["revision"] == revision and is_ready(record)
    found = []
    for obj in (obj for kind in KINDS.split() for obj in cluster.list(kind, namespace)):
        meta = obj["metadata"]
        assert "deletionTimestamp" not in meta
        assert obj["apiVersion"] not in (specs.WEB, specs.SOLAR) or is_ready(obj)
        owners = [owner["name"].replace(namespace, "") for owner in meta.get("ownerReferences", ())]
        images = re.findall(r"site:\d", json.dumps(obj.get("spec")))
        name = re.sub("-[0-9a-f]{16}$", "", meta["name"])  # a Profile's binding has its namespace's digest
        found.append((obj["kind"], name, owners, meta.get("finalizers"), images))
    return [each for each in found if each[1] not in ("default", "kube-root-ca.crt")]


def is_work(request):
    return request.write and not re.search("/leases|/events|/customresourcedefinitions", request.path)


def live_one_life(repo, proxy, writes, outcome, *flags):
    """The outcome, or None if the daemon wanted more than these writes, and was killed waiting for one."""
    stuck = proxy.blackhole(when=is_work, nth=writes + 1)
    daemon = repo.start("sync", *flags)
    result = eventually(lambda: stuck.hits or outcome())
    daemon.kill()
    proxy.heal()
    assert daemon.poll() == -signal.SIGKILL
    return None if stuck.hits else result


def run_through(repo, cluster, proxy, lifetime):
    """The state after each commit, and the number of crashes on the way to it."""
    namespace, states, crashes, first_uids = cluster.unique(), [], [], None
    for objects in commits(namespace):
        repo.write("specs/all.yaml", objects)
        outcome = partial(settled_state, cluster, repo.name, namespace, repo.commit())
        crashes.append(0)
        while not (state := live_one_life(repo, proxy, lifetime(), outcome)):
            crashes[-1] += 1
        states.append(state)
        uids = workloads(cluster, namespace)
        first_uids = first_uids or uids
        assert uids.items() <= first_uids.items(), "something was made anew"
    assert [each for each in proxy.writes() if each.method == "DELETE" and each.path.endswith("/shop")] == []
    return states, crashes


def test_killed_again_and_again_it_reaches_the_state_of_an_undisturbed_run(make_repo, cluster, proxy):
    expected, _ = run_through(make_repo(), cluster, proxy, lambda: 10_000)
    assert [each[1] for each in expected[-1]] == ["shop", "shop", "shop", "team-edit"]
    states, crashes = run_through(make_repo(), cluster, proxy, partial(random.Random(1).randint, 1, 6))
    for state, undisturbed in zip(states, expected, strict=True):
        assert state == undisturbed
    assert all(crashes)


def test_killed_after_each_write_it_removes_an_approved_team_and_keeps_an_unapproved_one(
    repo, cluster, proxy, tmp_path
):
    going, staying = cluster.unique(), cluster.unique()
    sync(anchored(repo), specs.team(going), specs.website(going, "shop"), specs.team(staying))
    for name in (going, staying):
        cluster.create(secret(name))
    repo.write("specs/all.yaml", [])
    repo.settings(prune={"allow": [f"Namespace/{going}"]})
    revision = repo.commit()

    def is_done():
        status = cluster.get("GitSync", repo.name)["status"]
        return status["revision"] == revision and [each["object"] for each in status["held"]] == [
            f"TeamNamespace/{staying}"
        ]

    crashes, hook = 0, ("--cleanup-hook", f"tee {tmp_path}/farewell")
    while not live_one_life(repo, proxy, 1, is_done, *hook):
        crashes += 1
    assert crashes > 8
    assert json.loads((tmp_path / "farewell").read_text())["metadata"]["name"] == "shop"
    assert (cluster.get("TeamNamespace", going), uid(cluster, "Namespace", going)) == (None, None)
    assert uid(cluster, "Secret", staying, "theirs") and uid(cluster, "TeamNamespace", staying)
