"""The commands that need no cluster, with `helm template` as the peer."""

import shutil
import sys
from pathlib import Path

import yaml

from benchmarks.fleets import Mixed, Sites, SmallApps
from benchmarks.measure import GITOPS_CTL, heading, median, median_of, timed, versus
from gitops_ctl.sandbox import binaries

_CHART = Path(__file__).with_name("chart")
_TIMES = 5


def run(folder, sizes, *, peers):
    helm = binaries.fetch(binaries.TOOLS) / "helm"
    heading(f"Offline, median of {_TIMES}", "work", "gitops-ctl", "helm template", "ratio")
    versus("`--help`", median_of(_TIMES, lambda: timed(GITOPS_CTL, "--help")))
    for size in sizes:
        fleet = Sites(folder / f"offline-{size}", size)
        values = fleet.helm_values(folder / "values.json")
        # Taken in turns, so that a slow minute of the machine falls on both.
        pairs = [
            (
                timed(GITOPS_CTL, "render", "--stdout", cwd=fleet.path),
                timed(helm, "template", _CHART, "-f", values),
            )
            for _ in range(_TIMES)
        ]
        ours, theirs = map(median, zip(*pairs, strict=True))
        if _objects(ours.output) != _objects(theirs.output):
            sys.exit("the chart no longer renders the same objects as gitops-ctl")
        versus(f"`render --stdout`, {size:,} specs", ours, theirs)
        _other_commands(fleet, f"{size:,} specs")
        image = fleet.images[fleet.teams[0], "site-0"]
        versus(f"`set-image`, {size:,} specs", timed(GITOPS_CTL, "set-image", f"{image}.1", cwd=fleet.path))
    _other_commands(SmallApps(folder / "offline-apps", 1000), "1,000 apps")
    _other_commands(Mixed(folder / "offline-mixed", 1000), "1,000 mixed manifests")


def _other_commands(fleet, label):
    def measure(*args, exits=(0,)):
        return timed(GITOPS_CTL, *args, cwd=fleet.path, exits=exits)

    def render_afresh():
        shutil.rmtree(fleet.path / "rendered", ignore_errors=True)
        return measure("render")

    versus(f"`validate`, {label}", median_of(_TIMES, lambda: measure("validate")))
    versus(f"`versions`, {label}", median_of(_TIMES, lambda: measure("versions")))
    versus(f"`render`, every file new, {label}", median_of(_TIMES, render_afresh))
    versus(f"`render --check`, {label}", median_of(_TIMES, lambda: measure("render", "--check")))
    fleet.commit()
    fleet.change_one()
    versus(f"`diff --base`, one change, {label}", median_of(_TIMES, lambda: measure("diff", exits=(1,))))


def _objects(text):
    found = filter(None, yaml.load_all(text, yaml.CSafeLoader))
    return {(obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]): obj for obj in found}
