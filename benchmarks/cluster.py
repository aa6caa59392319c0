"""`sync --once`, `diff --live` and `status` beside kubectl, each tool on a fresh sandbox of its own."""

import shutil
from collections import defaultdict
from functools import partial

from benchmarks import floor
from benchmarks.fleets import Mixed, Sites, SmallApps
from benchmarks.measure import GITOPS_CTL, heading, median, median_of, row, timed, versus
from benchmarks.rig import fresh_rig

_LATENCY = 0.02
_FIRST = "first `sync --once`"
_AGAIN = "`sync --once`, nothing changed"
_DIFF = "`diff --live`, one change"


def run(folder, sizes, *, peers):
    for size in sizes:
        _compare(
            Sites(folder / f"cluster-{size}", size), f"{size:,} specs", peers, rounds=3 if size <= 1000 else 1
        )


def run_mixed(folder, sizes, *, peers):
    _compare(Mixed(folder / "cluster-mixed", 1000), "1,000 mixed plain manifests", peers, rounds=3)


def run_distant(folder, sizes, *, peers):
    _compare(
        Sites(folder / "cluster-distant", 1000), "1,000 specs, 20 ms away", peers, rounds=1, latency=_LATENCY
    )


def run_busy(folder, sizes, *, peers):
    title = "1,000 specs, Kubernetes' controllers at 500 requests a second"
    _compare(Sites(folder / "cluster-busy", 1000), title, peers, rounds=1, controller_qps=500)


def run_apps(folder, sizes, *, peers):
    for apps in (100, 1000):
        fleet, runs = SmallApps(folder / f"apps-{apps}", apps), defaultdict(list)
        timed(GITOPS_CTL, "render", cwd=fleet.path)
        fleet.commit()
        _gitops_ctl(fleet, fresh_rig, runs)
        heading(f"{apps:,} apps of a team and a site, one run", "work", "gitops-ctl")
        for work, (each,) in runs.items():
            row(work, each)


def _compare(fleet, title, peers, rounds, **conditions):
    new_rig = partial(fresh_rig, **conditions)
    heading(
        f"{title}, median of {rounds}" if rounds > 1 else f"{title}, one run",
        "work",
        "gitops-ctl",
        "kubectl",
        "ratio",
    )
    timed(GITOPS_CTL, "render", cwd=fleet.path)
    fleet.commit()
    # kubectl gets all that a sync writes: the children, and the specs themselves.
    children = timed(GITOPS_CTL, "render", "--stdout", cwd=fleet.path).output
    everything = "\n---\n".join([children, *(fleet.documents() if isinstance(fleet, Sites) else ())])
    fleet.change_one()
    changed = timed(GITOPS_CTL, "render", "--stdout", cwd=fleet.path).output
    fleet.git("checkout", "--quiet", ".")

    (fleet.path.parent / "everything.yaml").write_text(everything)
    (fleet.path.parent / "changed.yaml").write_text(changed)
    ours, theirs, floors = defaultdict(list), defaultdict(list), []
    # Taken in turns, so that a slow minute of the machine falls on all.
    for _ in range(rounds):
        _gitops_ctl(fleet, new_rig, ours)
        if peers:
            _kubectl(fleet.path.parent, new_rig, theirs)
        with new_rig() as rig:
            rig.install_crds()
            floors.append(floor.run(rig, everything))
    for work, runs in ours.items():
        versus(work, median(runs), median(theirs[work]) if theirs[work] else None)
    row("floor of the first sync", f"{median(floors).seconds:.2f} s", "", "")
    heading("CPU seconds of that first sync", "run", "its own", "the control plane's")
    for name, runs in {"gitops-ctl": ours[_FIRST], "the floor": floors, "kubectl": theirs[_FIRST]}.items():
        if runs:
            row(name, f"{median(runs).cpu:.1f}", f"{median(runs).server_cpu:.1f}")


def _gitops_ctl(fleet, new_rig, results):
    with new_rig() as rig:
        rig.install_crds()

        def measure(work, *args, exits=(0,), times=1):
            run = partial(rig.timed, GITOPS_CTL, *args, cwd=fleet.path, exits=exits)
            results[work].append(median_of(times, run))

        measure(_FIRST, "sync", "--once")
        # One garbage collection in the server would decide the time of so short a run.
        measure(_AGAIN, "sync", "--once", times=3)
        fleet.change_one()
        measure(_DIFF, "diff", "--live", exits=(1,), times=3)
        measure("`status`", "status", exits=(0, 1))
        measure("`history`", "history")
        if isinstance(fleet, Sites):
            measure("`status -n`", "status", "-n", fleet.teams[0], exits=(0, 1))
            measure("`diff --live -n`", "diff", "--live", "-n", fleet.teams[0], exits=(1,))
            site = f"Website/{fleet.teams[0]}/site-0"
            measure("`suspend`", "suspend", site, "--reason", "timing")
            measure("`resume`", "resume", site)
        for name in ("specs", "rendered"):
            shutil.rmtree(fleet.path / name)
        fleet.write("specs/.gitkeep", "")
        fleet.write("gitops.yaml", "name: bench\nprune: {allow: [Namespace/*]}\n")
        fleet.commit()
        measure("`sync --once`, pruning everything", "sync", "--once")
    fleet.git("reset", "--quiet", "--hard", "HEAD~")


def _kubectl(folder, new_rig, results):
    with new_rig() as rig:
        rig.install_crds()
        for work, verb, name, code in (
            (_FIRST, "apply", "everything.yaml", 0),
            (_AGAIN, "apply", "everything.yaml", 0),
            (_DIFF, "diff", "changed.yaml", 1),
        ):
            command = (rig.sandbox.kubectl, verb, "--server-side", "-f", folder / name)
            results[work].append(rig.timed(*command, exits=(code,)))
