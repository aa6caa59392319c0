"""The cache ends up equal to the cluster, whatever happens to its watch."""

import asyncio

import pytest

from gitops_ctl.kube import client as client_module
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.connection import open_cache
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.kube.informer import Selector
from gitops_ctl.model.builtin import CRD, NAMESPACE, SECRET
from gitops_ctl.model.identity import GroupKind, Key
from tests.support.specs import document
from tests.support.waiting import until

CONFIG_MAP = GroupKind("", "ConfigMap")


@pytest.fixture
def put(cluster, namespace):
    def apply(name, value="1", label=namespace):
        obj = document("v1", "ConfigMap", namespace, name, labels={"test": label}, data={"value": value})
        return cluster.apply(obj)

    return apply


@pytest.fixture
async def cache(client, proxy, namespace, put):
    """Holds a and b, and is watching."""
    put("a")
    put("b")
    discovery = Discovery(client)
    await discovery.refresh()
    cache = Cache(client, discovery)
    await cache.track(Selector(CONFIG_MAP, "test", namespace))
    cache.follow()
    await until(lambda: watches(proxy)[0].status == 200)
    yield cache
    cache.check()
    await cache.close()


@pytest.fixture
def short_watches(monkeypatch):
    monkeypatch.setattr(client_module, "WATCH_SECONDS", 2)


def watches(proxy):
    return [seen for seen in proxy.requests if seen.watch]


def lists(proxy):
    return [seen for seen in proxy.requests if seen.path.endswith("/configmaps") and not seen.watch]


async def holds(cache, **values):
    await until(
        lambda: {key.name: obj["data"]["value"] for key, obj in dict(cache.of(CONFIG_MAP)).items()} == values
    )


async def test_changes_arrive_with_no_further_list(cache, cluster, proxy, put):
    put("a", "2")
    put("b", label="other")
    cluster.delete(put("c"))
    put("d")
    await holds(cache, a="2", d="1")
    assert len(lists(proxy)) == 1


async def test_a_silent_watch_is_given_up(short_watches, cache, proxy, put):
    proxy.silence_watches()
    put("a", "2")
    await holds(cache, a="2", b="1")
    assert len(watches(proxy)) > 1


async def test_a_watch_that_ran_its_course_resumes_with_no_list(short_watches, cache, proxy, put):
    version = put("a", "2")["metadata"]["resourceVersion"]
    second = await until(lambda: watches(proxy)[1])
    assert int(second.query["resourceVersion"]) >= int(version)
    assert second.query["allowWatchBookmarks"] == "true"
    assert len(lists(proxy)) == 1


@pytest.mark.parametrize("form", ["status", "event"])
async def test_a_version_that_is_gone_is_not_tried_again_and_no_deletion_is_missed(
    cache, cluster, proxy, namespace, put, form
):
    told = []
    cache.subscribe(lambda key, old, new: told.append((key.name, new is not None)))
    proxy.silence_watches()
    cluster.delete("ConfigMap", namespace, "a")
    put("c")
    gone = proxy.answer(410, watch=True) if form == "status" else proxy.expire_watch()
    # A write before each refusal moves the list's version on, which tells a new version from a retry.
    proxy.hook(lambda _: put("other", str(len(proxy.requests)), label="other"), watch=False, times=None)
    proxy.cut_watches()

    await until(lambda: watches(proxy)[2].status == 200)
    assert gone.hits == 1
    assert watches(proxy)[2].query["resourceVersion"] != watches(proxy)[1].query["resourceVersion"]
    await holds(cache, b="1", c="1")
    assert sorted(told) == [("a", False), ("c", True)]


@pytest.mark.parametrize("status", [401, 403, 500, 503])
async def test_refusals_leave_the_cache_as_it_was_until_they_end(cache, proxy, put, status):
    refusals = proxy.answer(status, times=None)
    proxy.cut_watches()
    await until(lambda: refusals.hits >= 5)
    assert len(cache.of(CONFIG_MAP)) == 2
    put("a", "2")
    proxy.heal()
    await holds(cache, a="2", b="1")


async def test_a_late_event_does_not_undo_our_own_write(cache, proxy, put):
    seen = []
    cache.subscribe(lambda key, old, new: seen.append(key.name + new["data"]["value"]))
    proxy.pause_watches()
    put("a", "2")
    written = put("a", "3")
    cache.learn(Key.of(written), written)
    proxy.resume_watches()
    put("b", "2")
    await holds(cache, a="3", b="2")
    assert seen == ["a3", "b2"]


async def test_it_survives_a_restart_of_the_api_server(cache, cluster, namespace, put):
    await asyncio.to_thread(cluster.sandbox.restart_api_server)
    cluster.delete("ConfigMap", namespace, "a")
    put("c")
    await holds(cache, b="1", c="1")


async def test_a_cache_of_one_namespace_needs_only_a_members_rights(
    cluster, proxy, connect, namespace, put, token_of
):
    token = token_of("member")
    cluster.kubectl(
        *("create", "rolebinding", "member", "-n", namespace),
        *("--clusterrole=view", f"--serviceaccount={namespace}:member"),
    )
    put("a")
    client = await connect(cluster.kubeconfig_for(server=proxy.url, token=token))
    await until(lambda: "yes" in cluster.kubectl(*can_list(namespace), check=False).stdout)
    discovery = Discovery(client)
    await discovery.refresh()
    async with open_cache(client, discovery, namespace) as cache:
        await cache.track(Selector(CONFIG_MAP, "test"), *map(Selector, (SECRET, NAMESPACE, CRD)))
        cache.follow()
        put("b")
        await until(lambda: len(cache.of(CONFIG_MAP)) == 2)
        assert [key.name for key in cache.of(NAMESPACE)] == [namespace]
        assert (cache.of(CRD), cache.of(SECRET), cache.denied) == ({}, {}, {SECRET})
    assert [seen.path for seen in watches(proxy)] == [f"/api/v1/namespaces/{namespace}/configmaps"]


def can_list(namespace):
    return "auth", "can-i", "list", "cm", "-n", namespace, f"--as=system:serviceaccount:{namespace}:member"
