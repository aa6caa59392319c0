"""The daemon: how soon it reacts, what it costs when idle, and whether its memory stays flat."""

import asyncio
import os
import random
import subprocess
import time

import psutil

from benchmarks.fleets import SITES_PER_TEAM, Sites
from benchmarks.latency import restored, rolled
from benchmarks.measure import GITOPS_CTL, heading, peak_mebibytes, percentile, row, timed, wait_for_calm
from benchmarks.rig import fresh_rig
from gitops_ctl.kube.connection import Address, connect

_IDLE_SECONDS = 30
_DELETIONS = 100


def run(folder, sizes, *, peers):
    for size in (size for size in sizes if size >= 1000):
        fleet = Sites(folder / f"daemon-{size}", size)
        timed(GITOPS_CTL, "render", cwd=fleet.path)
        fleet.commit()
        heading(f"The daemon, {size:,} specs, `--interval 0.1`", "measure", "result")
        with fresh_rig(pods=True, controller_qps=500) as rig, (folder / "daemon.log").open("w") as log:
            command = [GITOPS_CTL, "sync", "--interval", "0.1", "--repo", fleet.path]
            with psutil.Popen(command, env=os.environ | rig.env, stderr=log) as daemon:
                try:
                    _until_synced(rig)
                    asyncio.run(_measure(rig, fleet, daemon, commits=1000 if size == 1000 else 50))
                finally:
                    daemon.terminate()


def _until_synced(rig):
    while subprocess.run(
        [GITOPS_CTL, "status", "--name=bench"], env=os.environ | rig.env, capture_output=True
    ).returncode:
        time.sleep(5)
    wait_for_calm()


async def _measure(rig, fleet, daemon, commits):
    pick = random.Random(0)

    def some_site():
        return pick.choice(fleet.teams), f"site-{pick.randrange(SITES_PER_TEAM)}"

    def mebibytes():
        return daemon.memory_info().rss / 2**20

    async with connect(Address(str(rig.sandbox.kubeconfig))) as client:
        writes, cpu = _writes(rig), sum(daemon.cpu_times()[:4])
        await asyncio.sleep(_IDLE_SECONDS)
        share = (sum(daemon.cpu_times()[:4]) - cpu) / _IDLE_SECONDS
        row(
            f"idle for {_IDLE_SECONDS} s",
            f"{_writes(rig) - writes} writes but Leases; {share:.1%} of a core, Git included",
        )

        row(
            f"deleted child restored, {_DELETIONS} times",
            _spread([await restored(client, *some_site()) for _ in range(_DELETIONS)]),
        )

        async def release(team, site, version):
            name, image = fleet.release(team, site, version)
            return await rolled(client, team, site, image, lambda: asyncio.to_thread(fleet.commit, name))

        delays, memory = [], [mebibytes()]
        for number in range(1, commits + 1):
            await asyncio.sleep(pick.uniform(0, 0.1))  # anywhere between two polls
            delays.append(await release(*some_site(), f"3.{number}"))
            if number % (commits // 5) == 0:
                memory.append(mebibytes())
        row(f"commit to changed Deployment, {commits:,} commits", _spread(delays))
        row(
            "memory before, and after each fifth of them",
            ", ".join(f"{each:.0f}" for each in memory) + " MiB",
        )
        row("peak memory", f"{max(*memory, peak_mebibytes(daemon.pid)):.0f} MiB")


def _spread(seconds):
    return ", ".join(f"p{share} {percentile(seconds, share) * 1000:.0f} ms" for share in (50, 95))


def _writes(rig):
    """By anyone: the sandbox's own controllers write nothing while idle either."""
    counters = (
        line
        for line in rig.kubectl("get", "--raw=/metrics").splitlines()
        if line.startswith("apiserver_request_total")
    )
    verbs = [f'verb="{verb}"' for verb in ("APPLY", "PATCH", "POST", "PUT", "DELETE")]
    lines = (
        line for line in counters if 'resource="leases"' not in line and any(verb in line for verb in verbs)
    )
    return int(sum(float(line.rpartition(" ")[2]) for line in lines))
