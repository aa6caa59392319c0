"""A CRD goes only when no instance of anyone's would go with it."""

from tests.support.pruning import anchored, claim, definition, deployment, owned_by, sync, uid, widget
from tests.support.specs import document


def test_a_crd_with_instances_is_held_and_no_approval_passes_over_ours(repo, cluster):
    name = cluster.namespace()
    group = f"{name}.example.com"
    crd, ours = f"CustomResourceDefinition/widgets.{group}", widget(group, name, "ours")
    sync(anchored(repo), definition(group), ours)
    cluster.create(widget(group, name, "theirs"))

    assert "still declared" in sync(repo, ours, allow=[crd], code=1).held[crd]
    cluster.create(owned_by(claim(name), cluster.get(ours)))
    assert f"waits for Widget/{name}/ours" in sync(repo, [], code=1).held[crd]
    outcome = sync(repo, allow=[f"Widget/{name}/ours"], code=1)
    assert outcome.held == {crd: f"it has instances: Widget/{name}/theirs"}
    assert uid(cluster, definition(group))
    assert list(sync(repo, allow=[crd]).pruned) == [crd]


def test_a_crd_goes_in_the_same_pass_as_its_last_instance(repo, cluster, eventually):
    name = cluster.namespace()
    group = f"{name}.example.com"
    ours = widget(group, name, "ours")
    sync(anchored(repo), definition(group), ours)
    cluster.patch(ours, {"metadata": {"finalizers": ["example.com/slow"]}})
    repo.write("specs/all.yaml", [])
    repo.settings(prune={"disposable": [f"Widget.{group}"]})
    repo.commit()
    run = repo.start("sync", "--once", "--wait", "--timeout", "40", "-v")
    eventually(lambda: not uid(cluster, ours))
    assert uid(cluster, definition(group))
    cluster.patch(ours, {"metadata": {"finalizers": None}})
    assert run.wait() == 0, run.output()
    assert cluster.get(definition(group)) is None


def test_an_operator_outlasts_the_instances_that_it_has_to_finalize(repo, cluster):
    name = cluster.namespace()
    group = f"{name}.example.com"
    ours, operator = widget(group, name, "ours"), deployment(name, "operator")
    account = document("v1", "ServiceAccount", name, "operator")
    sync(anchored(repo), definition(group), ours, operator, account)
    cluster.patch(ours, {"metadata": {"finalizers": ["example.com/slow"]}})

    held = sync(repo, [], code=1)
    assert (held.pruned, list(held.approvals)) == ({}, [f"Widget/{name}/ours"])
    waiting = sync(repo, allow=[f"Widget/{name}/ours"], code=1)
    assert list(waiting.pruned) == [f"Widget/{name}/ours"]
    assert "whose operator may need it" in waiting.held[f"Deployment/{name}/operator"]
    assert uid(cluster, operator) and uid(cluster, account)

    cluster.patch(ours, {"metadata": {"finalizers": None}})
    assert len(sync(repo).pruned) == 3
