"""What changes in the cluster while a pass is under way is not deleted on what the pass knew before."""

from tests.support.pruning import KEEP, anchored, annotate, secret, service, sync, uid
from tests.support.specs import config_map, namespace, website


def test_an_object_that_is_protected_or_made_anew_just_before_its_delete_survives(repo, cluster, proxy):
    name = cluster.namespace()
    kept, anew = config_map(name, "kept"), config_map(name, "anew")
    sync(anchored(repo), kept, anew, website(name, "site"))
    child = cluster.get("Service", name, "site")
    proxy.hook(lambda _: annotate(cluster, kept, KEEP), method="DELETE", path="configmaps/kept")
    proxy.hook(lambda _: annotate(cluster, child, KEEP), method="DELETE", path="services/site")
    proxy.hook(
        lambda _: (cluster.delete(anew), cluster.create(anew)), method="DELETE", path="configmaps/anew"
    )
    outcome = sync(repo, [])
    assert set(outcome.orphaned) == {f"ConfigMap/{name}/kept", f"Service/{name}/site"}
    assert all(uid(cluster, each) for each in (kept, anew, child))


def test_data_that_arrives_while_a_namespace_is_being_emptied_holds_it(repo, cluster, proxy):
    name = cluster.unique("plain")
    sync(anchored(repo), namespace(name), config_map(name, "a"))
    proxy.hook(lambda _: cluster.create(secret(name)), method="DELETE", path="configmaps/a")
    assert sync(repo, [], code=1).held == {f"Namespace/{name}": f"it holds Secret/{name}/theirs"}


def test_a_list_that_fails_is_not_taken_for_an_empty_one(repo, cluster, proxy):
    name = cluster.unique("plain")
    sync(anchored(repo), namespace(name), config_map(name, "a"))
    cluster.create(secret(name))
    proxy.answer(500, path=f"{name}/secrets", times=2)
    assert len(sync(repo, [], code=1).held) == 2
    assert uid(cluster, "ConfigMap", name, "a")


def test_an_object_declared_again_while_it_is_being_deleted_is_reported_and_then_made_anew(repo, cluster):
    name = cluster.namespace()
    obj = config_map(name, "a")
    sync(anchored(repo), obj)
    cluster.patch(obj, {"metadata": {"finalizers": ["example.com/slow"]}})
    sync(repo, [])
    waiting = sync(repo, obj, flags=["--wait", "--timeout", "0.1"], code=1)
    assert "is being deleted" in str(waiting.report["changes"])
    cluster.patch(obj, {"metadata": {"finalizers": None}})
    assert list(sync(repo).created) == [f"ConfigMap/{name}/a"]


def test_an_object_becomes_a_child_however_late_its_list_comes(repo, cluster, proxy):
    name = cluster.namespace()
    sync(anchored(repo), service(name, "web", {"app": "old"}))
    before = uid(cluster, "Service", name, "web")
    proxy.delay(0.5, path=r"services\?.*sync", watch=False)
    sync(repo, website(name, "web", replicas=0))
    assert uid(cluster, "Service", name, "web") == before
