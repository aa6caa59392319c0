"""How long a running GitOps tool takes to answer a deletion or a commit, as a watch sees it."""

import time
from contextlib import aclosing


async def seconds_until(client, path, name, act, is_done):
    """From the end of `act` until a watch shows the object as wanted."""
    before = await client.request("GET", f"{path}/{name}")
    version = (await client.request("GET", path, params={"limit": "1"}))["metadata"]["resourceVersion"]
    await act()
    started = time.perf_counter()
    async with aclosing(client.watch(path, {"fieldSelector": f"metadata.name={name}"}, version)) as events:
        async for event, obj in events:
            if event in ("ADDED", "MODIFIED") and is_done(before, obj):
                return time.perf_counter() - started
    raise TimeoutError(f"{path}/{name} did not change")


async def restored(client, namespace, name):
    """Deletes a Service, and times its return."""
    path = f"/api/v1/namespaces/{namespace}/services"
    return await seconds_until(
        client,
        path,
        name,
        lambda: client.request("DELETE", f"{path}/{name}"),
        lambda before, obj: obj["metadata"]["uid"] != before["metadata"]["uid"],
    )


async def rolled(client, namespace, name, image, commit):
    """Times a commit until its image is in the Deployment."""
    return await seconds_until(
        client,
        f"/apis/apps/v1/namespaces/{namespace}/deployments",
        name,
        commit,
        lambda _, obj: obj["spec"]["template"]["spec"]["containers"][0]["image"] == image,
    )
