"""An edit that would take a load balancer's address away is held, like the deletion of its Service."""

import pytest

from tests.support.pruning import foreseen, service, sync
from tests.support.specs import binding, release, target, website

ADDRESS = "192.0.2.7"
PUBLIC = {"service": [{"op": "add", "path": "/spec/type", "value": "LoadBalancer"}]}


def plain(home, **spec):
    made = service(home, "web", {"app": "web"})
    return {**made, "spec": made["spec"] | spec}


def bound(home, **template):
    version = release(home, "one", unique_name="web")
    version["spec"]["template"] |= template
    return [version, target(home, "here"), binding(home, "here", "one", "here")]


def give_address(cluster, home):
    status = {"status": {"loadBalancer": {"ingress": [{"ip": ADDRESS}]}}}
    cluster.patch("Service", home, "web", status, subresource="status")


def type_of(cluster, home):
    return (cluster.get("Service", home, "web") or {}).get("spec", {}).get("type")


EDITS = {
    "another type": lambda home: (plain(home, type="LoadBalancer"), plain(home, type="NodePort"), "Service"),
    "no type": lambda home: (plain(home, type="LoadBalancer"), plain(home), "Service"),
    "a site": lambda home: (website(home, "web", patches=PUBLIC), website(home, "web"), "Website"),
    "a worker": lambda home: (
        website(home, "web", patches=PUBLIC),
        website(home, "web", worker=True),
        "Website",
    ),
    "a release": lambda home: (bound(home, patches=PUBLIC), bound(home), "Release"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_edit_is_foreseen_and_held_until_it_is_approved(repo, cluster, edit):
    home = cluster.namespace()
    (before, after, kind), entry = EDITS[edit](home), f"LoadBalancer/{home}/web"
    sync(repo, before)
    give_address(cluster, home)
    assert entry in foreseen(repo, after).may_be_held
    assert ADDRESS in foreseen(repo, after, flags=["--live"]).held[entry]

    outcome = sync(repo, after, code=1)
    assert {name.partition("/")[0] for name in outcome.held} == {"LoadBalancer", kind}
    assert outcome.approvals[entry] == entry and type_of(cluster, home) == "LoadBalancer"
    sync(repo, allow=[entry])
    assert type_of(cluster, home) != "LoadBalancer"


@pytest.mark.parametrize("successor", [plain, lambda home: website(home, "web")], ids=["manifest", "site"])
def test_adoption_keeps_an_address_that_git_does_not_ask_for(repo, cluster, successor):
    home = cluster.namespace()
    cluster.apply(plain(home, type="LoadBalancer"), manager="kubectl")
    give_address(cluster, home)
    assert ADDRESS in sync(repo, successor(home), flags=["--adopt"], code=1).held[f"LoadBalancer/{home}/web"]
    assert type_of(cluster, home) == "LoadBalancer"


def test_no_approval_is_needed_without_an_address_or_to_undo_drift(repo, cluster):
    home = cluster.namespace()
    sync(repo, plain(home, type="LoadBalancer"))
    sync(repo, plain(home, type="ClusterIP"))
    cluster.patch("Service", home, "web", {"spec": {"type": "LoadBalancer"}}, manager="kubectl-patch")
    give_address(cluster, home)
    sync(repo)
    assert type_of(cluster, home) == "ClusterIP"


def test_it_cannot_be_approved_before_the_edit(repo):
    repo.write("specs/all.yaml", plain("shop", type="LoadBalancer"))
    repo.settings(prune={"allow": ["LoadBalancer/shop/web"]})
    assert "which is still declared" in repo.run("validate").output
