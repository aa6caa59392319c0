"""Timing one whole process, and printing results as the rows of a Markdown table."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

GITOPS_CTL = str(Path(sys.executable).with_name("gitops-ctl"))


class Run(NamedTuple):
    seconds: float
    mebibytes: float
    output: str = ""
    requests: int | None = None
    cpu: float = 0.0  # seconds
    server_cpu: float = 0.0  # of the whole control plane

    def __str__(self):
        requests = "" if self.requests is None else f", {self.requests:,} requests"
        return f"{self.seconds:.2f} s, {self.mebibytes:.0f} MiB{requests}"


# A forked process starts with its parent's peak memory, so a small one does the forking and the timing.
_STOPWATCH = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as result:
    seconds, code = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
    print(seconds, usage.ru_maxrss, code, usage.ru_utime + usage.ru_stime, file=result)
"""


def timed(*command, cwd=None, env=None, exits=(0,)):
    """A command that ends in an unexpected way stops the benchmark: a fast failure is no result."""
    with tempfile.NamedTemporaryFile("r") as result, tempfile.TemporaryFile("w+") as output:
        watched = [sys.executable, "-S", "-c", _STOPWATCH, result.name, *map(str, command)]
        errors = subprocess.run(
            watched, cwd=cwd, env=os.environ | (env or {}), stdout=output, stderr=subprocess.PIPE, text=True
        ).stderr
        seconds, peak, code, cpu = map(float, result.read().split())
        output.seek(0)
        text = output.read()
    if code not in exits:
        sys.exit(f"{' '.join(map(str, command))} exited with {code:g}:\n{text[-2000:]}{errors[-2000:]}")
    return Run(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), text, cpu=cpu)


def median(runs):
    return sorted(runs)[len(runs) // 2]


def median_of(times, measure):
    return median([measure() for _ in range(times)])


def percentile(values, share):
    return statistics.quantiles(values, n=100, method="inclusive")[share - 1]


def wait_for_calm():
    """The control plane's own controllers go on working after an apply, on the same cores."""
    deadline = time.monotonic() + 120
    while psutil.cpu_percent(0.5) > 15 and time.monotonic() < deadline:
        pass


def heading(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def versus(work, ours, theirs=None):
    row(work, ours, theirs or "", f"{theirs.seconds / ours.seconds:.1f}x" if theirs else "")


def peak_mebibytes(pid):
    """Linux keeps the true peak; elsewhere the samples have to do."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return 0
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 2**10
