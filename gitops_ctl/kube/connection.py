"""Opening a connection to a cluster, and a cache on it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from gitops_ctl.kube import credentials, early_login
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.discovery import Discovery


class Address(NamedTuple):
    kubeconfig: str | None = None
    context: str | None = None


async def log_in(address: Address) -> credentials.Credentials:
    await early_login.wait(*address)
    return await asyncio.to_thread(credentials.load, *address)


@asynccontextmanager
async def connect(address: Address) -> AsyncIterator[Client]:
    async with Client(await log_in(address)) as client:
        yield client


@asynccontextmanager
async def open_cache(client: Client, discovery: Discovery, namespace: str = "") -> AsyncIterator[Cache]:
    cache = Cache(client, discovery, namespace)
    try:
        yield cache
    finally:
        await cache.close()


def describe(client: Client) -> str:
    return (
        f"context {client.context} ({client.server})" if client.context else f"this cluster ({client.server})"
    )
