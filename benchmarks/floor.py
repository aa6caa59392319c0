"""The floor of a first sync: its requests alone, with no reading, planning or checking."""

import asyncio
import time

import yaml

from benchmarks.measure import Run, wait_for_calm
from gitops_ctl.api.kinds import KINDS
from gitops_ctl.kube.client import APPLY, MERGE_PATCH
from gitops_ctl.kube.connection import Address, connect
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.model.identity import Key


def run(rig, manifests):
    objects = list(filter(None, yaml.load_all(manifests, yaml.CSafeLoader)))
    wait_for_calm()
    cpu, server_cpu = time.process_time(), rig.server_cpu()
    seconds = asyncio.run(_send(rig.kubeconfig, objects))
    return Run(seconds, 0, cpu=time.process_time() - cpu, server_cpu=rig.server_cpu() - server_cpu)


async def _send(kubeconfig, objects):
    async with connect(Address(str(kubeconfig))) as client:
        discovery = Discovery(client)
        await discovery.refresh()

        async def send(obj):
            key = Key.of(obj)
            path = discovery.find(key.group_kind).path(key.namespace, key.name)
            await client.request("PATCH", path, obj, params={"fieldManager": "floor"}, content_type=APPLY)
            if key[:2] in KINDS:
                status = {"status": {"observedGeneration": 1}}
                await client.request("PATCH", f"{path}/status", status, content_type=MERGE_PATCH)

        started = time.perf_counter()
        for namespaced in (False, True):
            await asyncio.gather(
                *(send(obj) for obj in objects if ("namespace" in obj["metadata"]) == namespaced)
            )
        return time.perf_counter() - started
