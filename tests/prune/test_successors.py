"""A renamed workload whose successor may be unable to start beside it asks for an approval."""

import pytest

from tests.support.pruning import anchored, claim, deployment, foreseen, sync, uid
from tests.support.specs import IMAGE, website

NEVER_READY = "registry.example.com/unpullable:1"  # the sandbox has no volume or node port to wait for


def with_claim(home, name, image):
    return website(home, name, image=image, mounts=[{"path": "/data", "claim": "data"}])


def with_host_port(home, name, image):
    made = deployment(home, name)
    ports = [{"containerPort": 80, "hostPort": 8080}]
    made["spec"]["template"]["spec"]["containers"][0] |= {"image": image, "ports": ports}
    return made


@pytest.mark.parametrize(("make", "shared"), [(with_claim, "/data"), (with_host_port, "host port 8080")])
def test_the_hold_names_what_both_need_and_an_approval_ends_it(repo, cluster, eventually, make, shared):
    home = cluster.namespace()
    old, new = make(home, "old", IMAGE), make(home, "new", NEVER_READY)
    name = f"{old['kind']}/{home}/old"
    sync(repo, claim(home), old)
    assert shared in foreseen(repo, claim(home), new).held[name]
    outcome = sync(repo, claim(home), new, code=1)
    assert shared in outcome.held[name] and outcome.approvals[name] == name
    sync(repo, allow=[name])
    eventually(lambda: not uid(cluster, old))
    assert uid(cluster, claim(home))


def test_it_needs_no_approval_if_the_successor_starts_after_all(repo, cluster):
    home = cluster.namespace()
    sync(anchored(repo), with_host_port(home, "old", IMAGE))
    outcome = sync(repo, with_host_port(home, "new", IMAGE), flags=["--wait"])
    assert list(outcome.pruned) == [f"Deployment/{home}/old"]


def test_no_approval_ends_the_wait_where_the_claim_can_be_shared(repo, cluster):
    home = cluster.namespace()
    data, name = claim(home), f"Website/{home}/old"
    data["spec"]["accessModes"] = ["ReadWriteMany"]
    sync(repo, data, with_claim(home, "old", IMAGE))
    outcome = sync(repo, data, with_claim(home, "new", NEVER_READY), allow=[name], code=1)
    assert "it stays until" in outcome.held[name]
