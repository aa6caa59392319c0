"""Requests, lists and watches, on the real server and through faults."""

import asyncio
import socket
import time
from contextlib import aclosing

import pytest

from gitops_ctl.kube import client as client_module
from gitops_ctl.kube.client import APPLY, CONCURRENCY
from gitops_ctl.kube.errors import ApiError
from tests.support.specs import config_map
from tests.support.waiting import until


@pytest.fixture
def maps(namespace):
    return f"/api/v1/namespaces/{namespace}/configmaps"


@pytest.fixture
def five_maps(cluster, namespace, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    for name in "abcde":
        cluster.apply(config_map(namespace, name))
    return {"fieldSelector": "metadata.name!=kube-root-ca.crt"}


def names(objects):
    return "".join(obj["metadata"]["name"] for obj in objects)


async def test_a_paged_list_is_followed_to_its_end(client, proxy, maps, five_maps):
    items, version = await client.list_all(maps, five_maps)
    assert names(items) == "abcde"
    assert version
    assert len(proxy.requests) >= 3


async def test_an_expired_continue_restarts_the_list(client, cluster, proxy, namespace, maps, five_maps):
    proxy.hook(lambda _: cluster.delete("ConfigMap", namespace, "a"), path="continue=")
    proxy.answer(410, path="continue=", times=None)
    items, _ = await client.list_all(maps, five_maps)
    assert names(items) == "bcde"


async def test_retry_after_is_honoured(client, proxy):
    arrivals = []
    proxy.hook(lambda _: arrivals.append(time.monotonic()), times=None)
    proxy.answer(429, headers={"Retry-After": "2"})
    assert (await client.get("/version"))["major"] == "1"
    assert arrivals[1] - arrivals[0] >= 1.9


async def test_endless_throttling_ends_in_an_error_that_may_pass(client, proxy):
    proxy.answer(429, headers={"Retry-After": "0"}, times=None)
    with pytest.raises(ApiError) as raised:
        await client.get("/version")
    assert (raised.value.code, raised.value.retryable) == (429, True)


async def test_the_server_is_not_flooded_yet_an_urgent_request_gets_through(client, proxy):
    proxy.blackhole(path="^/api$")
    stuck = [asyncio.create_task(client.get("/api")) for _ in range(CONCURRENCY + 10)]
    await until(lambda: len(proxy.requests) >= CONCURRENCY)
    assert await client.get("/version", urgent=True)
    assert len(proxy.requests) == CONCURRENCY + 1
    for task in stuck:
        task.cancel()
    await asyncio.wait(stuck)


async def test_a_watch_reads_a_large_object_whole(client, cluster, namespace, maps):
    _, version = await client.list_all(maps, {})
    large = cluster.apply(config_map(namespace, "large", text="\u00e9\n" * 300_000))
    async with aclosing(client.watch(maps, {"fieldSelector": "metadata.name=large"}, version)) as events:
        assert await anext(events) == ("ADDED", large)


async def test_any_text_survives_an_apply(client, namespace, maps):
    text = "".join(map(chr, [*range(0x100), 0x2028, 0x2029, 0xFEFF, 0xFFFE, 0xFFFF, 0x1F600]))
    body = config_map(namespace, "a", text=text)
    applied = await client.request(
        "PATCH", f"{maps}/a", body, params={"fieldManager": "x"}, content_type=APPLY
    )
    assert applied["data"] == {"text": text}


async def test_a_create_whose_answer_is_lost_is_not_sent_again(client, proxy, namespace, maps):
    proxy.cut(method="POST", forward=True)
    with pytest.raises(ApiError) as raised:
        await client.request("POST", maps, config_map(namespace, "a"))
    assert raised.value.retryable
    assert len(proxy.writes()) == 1
    assert await client.get(f"{maps}/a")


async def test_a_write_is_not_retried_once_the_right_to_write_is_gone(client, proxy, namespace, maps):
    proxy.answer(429, headers={"Retry-After": "0"})
    gated = client.writing_while(lambda: not proxy.requests)
    with pytest.raises(ApiError, match="not written"):
        await gated.request("POST", maps, config_map(namespace, "a"))
    assert await gated.get(f"{maps}/a") is None


async def test_an_unreachable_server_is_named(cluster, connect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{unused.getsockname()[1]}"
        client = await connect(cluster.kubeconfig_for(server=server))
        with pytest.raises(ApiError, match=f"^cannot reach the API server at {server}: ") as raised:
            await client.get("/version")
    assert raised.value.retryable


async def test_a_missing_permission_names_the_rule_to_add(cluster, connect, token_of, namespace):
    client = await connect(cluster.kubeconfig_for(token=token_of("reader")))
    with pytest.raises(ApiError) as raised:
        await client.list_all(f"/apis/apps/v1/namespaces/{namespace}/deployments", {})
    rule = '{apiGroups: ["apps"], resources: [deployments], verbs: [list]}'
    assert str(raised.value).endswith(f"add the rule {rule} in namespace {namespace}")
    assert not raised.value.retryable
