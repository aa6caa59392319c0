"""One writer at a time: between replicas, single passes and other syncs."""

import re
import signal

import pytest

from tests.support import specs
from tests.support.daemons import NEW_IMAGE, Daemon, image, is_ready, plain_repo, uid
from tests.support.waiting import eventually

FOR_EVER = ("--lease-seconds", 3600)
BRIEFLY = ("--lease-seconds", 3)


def deploys(repo, cluster, daemon, namespace):
    repo.write("specs/site.yaml", specs.website(namespace, "shop", image=NEW_IMAGE))
    daemon.push()
    return eventually(lambda: image(cluster.get("Deployment", namespace, "shop")) == NEW_IMAGE)


def test_a_standby_writes_nothing_and_takes_over_at_once_on_sigterm(repo, cluster, proxy):
    namespace, _ = plain_repo(repo, cluster)
    leader = Daemon(repo, cluster, *FOR_EVER, "--kubeconfig", cluster.kubeconfig)
    leader.synced()
    standby = Daemon(repo, cluster, *FOR_EVER)
    standby.logged("standing by")
    repo.write("specs/site.yaml", specs.website(namespace, "shop"))
    leader.push()
    assert (standby.http("/readyz")[0], standby.metric("leader")) == (200, 0)

    refused = repo.run("sync", "--once")
    assert refused.returncode == 2
    assert "is being run by a daemon" in refused.stderr
    assert proxy.writes(leases=True) == []

    leader.process.signal()
    assert leader.process.wait() == 0
    assert " error " not in leader.log
    assert deploys(repo, cluster, standby, namespace)
    assert standby.metric("leader") == 1


def test_sigterm_in_the_middle_of_a_write_that_hangs_still_frees_the_leases(repo, cluster, proxy):
    plain_repo(repo, cluster, colour="red")
    stuck = proxy.blackhole(write=True, path="/configmaps/")
    daemon = Daemon(repo, cluster, *FOR_EVER)
    eventually(lambda: stuck.hits)
    daemon.process.signal()
    assert daemon.process.wait(30) == 0
    for name in (f"gitops-ctl-sync-{repo.name}", "gitops-ctl-controllers"):
        assert cluster.get("Lease", "kube-system", name)["spec"]["holderIdentity"] == ""


def test_a_killed_leader_is_replaced(repo, cluster):
    namespace, _ = plain_repo(repo, cluster)
    leader = Daemon(repo, cluster, *BRIEFLY)
    leader.synced()
    standby = Daemon(repo, cluster)
    standby.logged("standing by|leading")
    leader.process.kill()
    assert deploys(repo, cluster, standby, namespace)


@pytest.mark.parametrize("fault", ["frozen", "cut off from its Leases"])
def test_a_leader_that_cannot_renew_stops_writing(repo, cluster, proxy, fault):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    repo.write("specs/site.yaml", specs.website(namespace, "shop"))
    repo.git("branch", "behind", repo.commit())  # so that the old leader would undo the new one's work
    leader = Daemon(repo, cluster, *BRIEFLY, "--ref", "behind")
    leader.synced()
    eventually(lambda: is_ready(cluster.get("Website", namespace, "shop")))
    leader.rests()
    standby = Daemon(repo, cluster, "--kubeconfig", cluster.kubeconfig)
    standby.logged("standing by|leading")

    if fault == "frozen":
        leader.process.signal(signal.SIGSTOP)
    else:
        proxy.blackhole(method="PUT", path="/leases/")
    standby.logged("running the controllers")
    proxy.clear()
    repo.write("specs/settings.yaml", specs.config_map(namespace, "settings", colour="green"))
    assert deploys(repo, cluster, standby, namespace)
    leader.process.signal(signal.SIGCONT)

    leader.logged("(?s)stopped writing.*standing by")
    assert proxy.writes() == []
    assert settings() == {"colour": "green"}
    assert leader.metric("leader") == 0


def test_two_syncs_share_a_cluster_and_neither_takes_or_prunes_the_others_objects(make_repo, cluster, proxy):
    first, second = make_repo(), make_repo()
    namespace, settings = plain_repo(first, cluster, owner="first")
    one = Daemon(first, cluster, "--kubeconfig", cluster.kubeconfig)
    one.synced()
    team = cluster.unique()
    second.write("specs/team.yaml", specs.team(team), specs.website(team, "shop"))
    second.commit()

    single_pass = second.run("sync", "--once", "--wait")
    assert single_pass.returncode == 0, single_pass
    assert "another sync's daemon runs the controllers" in single_pass.stderr
    deployment = cluster.get("Deployment", team, "shop")

    second.write("specs/theirs.yaml", specs.config_map(namespace, "settings", owner="second"))
    two = Daemon(second, cluster, "--adopt")
    assert f"belongs to the sync '{first.name}'" in two.reports("Failed", second.commit())["errors"][0]
    second.remove("specs/theirs.yaml")
    two.push()
    one.rests()
    assert settings() == {"owner": "first"}
    written = [
        each.path for each in proxy.writes() if each.status != 409 and not each.path.endswith("/events")
    ]
    assert [
        path for path in written if not re.search("/(gitsyncs|appstatuses|teamnamespaces|websites)/", path)
    ] == []

    one.process.signal()
    two.logged("running the controllers")
    cluster.delete(deployment)
    eventually(lambda: uid(cluster.get(deployment)) != uid(deployment))
