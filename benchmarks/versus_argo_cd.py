"""Our daemon beside Argo CD, on the same plain objects, each on a fresh sandbox.

Argo CD listens on every address, so this runs in a network namespace of its own, with only loopback.
"""

import asyncio
import os
import random
import statistics
import subprocess
import sys
import time
from contextlib import aclosing, contextmanager
from functools import partial
from pathlib import Path

import aiohttp
import psutil

from benchmarks import argo_cd
from benchmarks.fleets import SITES_PER_TEAM, Apps, Sites
from benchmarks.latency import restored, rolled
from benchmarks.measure import GITOPS_CTL, heading, peak_mebibytes, row, timed, wait_for_calm
from benchmarks.rig import fresh_rig
from gitops_ctl.kube.client import METADATA
from gitops_ctl.kube.connection import Address, connect
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.model.identity import Key
from gitops_ctl.sandbox import binaries

_SAMPLES = 21
_PORT, _TOKEN = 8080, "bench"


def run(folder, sizes, *, peers):
    binaries.control_plane()
    binaries.fetch(argo_cd.PACKAGES)
    command = [sys.executable, "-m", __name__, folder, str(min(max(sizes), 1000))]
    isolated = [
        "unshare",
        "--user",
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "-",
    ]
    subprocess.run([*isolated, *command], check=True)


class GitopsCtl:
    name = "gitops-ctl"

    def __init__(self, rig, fleet):
        self._rig, self._fleet = rig, fleet
        rig.install_crds()

    @contextmanager
    def running(self, log):
        command = [GITOPS_CTL, "sync", "--repo", self._fleet.path, "--listen", f"127.0.0.1:{_PORT}"]
        env = os.environ | self._rig.env | {"GITOPS_CTL_WEBHOOK_SECRET": _TOKEN}
        with psutil.Popen(command, env=env, stderr=log) as daemon:
            try:
                yield [daemon]
            finally:
                daemon.terminate()

    async def announce(self, client, team):
        url, headers = f"http://127.0.0.1:{_PORT}/hook", {"X-Gitlab-Token": _TOKEN}
        async with aiohttp.request("POST", url, headers=headers, raise_for_status=True):
            pass


def _compare(folder, size):
    sites = Sites(folder / "argo-sites", size)
    fleet = Apps(folder / "argo-apps", timed(GITOPS_CTL, "render", "--stdout", cwd=sites.path).output)
    fleet.commit()
    results = []
    for tool in (GitopsCtl, argo_cd.ArgoCD):
        with fresh_rig() as rig, (folder / f"{tool.__name__}.log").open("w") as log:
            results.append(asyncio.run(_measure(tool(rig, fleet), rig, fleet, log)))
    heading(
        f"{len(fleet.objects):,} objects in {len(fleet.teams)} apps", "work", "gitops-ctl", "Argo CD", "ratio"
    )
    for (work, unit), ours in results[0].items():
        theirs = results[1][work, unit]
        row(work, f"{ours:,.1f} {unit}", f"{theirs:,.1f} {unit}", f"{theirs / ours:.1f}x")


async def _measure(tool, rig, fleet, log):
    pick = random.Random(0)
    # A different app each time, since Argo CD slows its repairs of one that keeps drifting.
    teams = pick.sample(fleet.teams, min(_SAMPLES, len(fleet.teams)))
    sites = [(team, f"site-{pick.randrange(SITES_PER_TEAM)}") for team in teams]
    async with connect(Address(str(rig.sandbox.kubeconfig))) as client:
        all_exist = await _watch_for(client, fleet.objects)
        wait_for_calm()
        started = time.perf_counter()
        with tool.running(log) as processes:
            await all_exist
            first = time.perf_counter() - started
            repairs, commits = [], []
            for team, site in sites:
                wait_for_calm()
                repairs.append(await restored(client, team, site))
            for team, site in sites:
                wait_for_calm()
                file, image = fleet.release(team, site, tool.name[0])
                fleet.commit(file)
                commits.append(await rolled(client, team, site, image, partial(tool.announce, client, team)))
            memory = sum(peak_mebibytes(each.pid) for each in processes)
    return {
        ("first sync, from the start of the process", "s"): first,
        (f"webhook to changed Deployment, median of {len(sites)}", "ms"): statistics.median(commits) * 1000,
        (f"deleted Service restored, median of {len(sites)}", "ms"): statistics.median(repairs) * 1000,
        ("peak memory", "MiB"): memory,
    }


async def _watch_for(client, objects):
    """Starts to watch, and gives what to await until all the objects exist."""
    discovery = Discovery(client)
    await discovery.refresh()

    async def until_present(kind):
        missing = {key[2:] for key in map(Key.of, objects) if key.group_kind == kind}
        while missing:
            async with aclosing(client.watch(discovery.find(kind).path(), {}, "", accept=METADATA)) as events:
                async for _, obj in events:
                    missing.discard((obj["metadata"].get("namespace", ""), obj["metadata"].get("name")))
                    if not missing:
                        break

    return asyncio.gather(*map(until_present, {Key.of(obj).group_kind for obj in objects}))


if __name__ == "__main__":
    _compare(Path(sys.argv[1]), int(sys.argv[2]))
