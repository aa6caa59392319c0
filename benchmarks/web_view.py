"""The web view in Chromium: how soon a page appears, and how soon it shows a change in the cluster."""

import json
import os
import shutil
import statistics
import subprocess
import time

from playwright.sync_api import sync_playwright

from benchmarks.fleets import Sites
from benchmarks.measure import GITOPS_CTL, heading, peak_mebibytes, row, timed
from benchmarks.rig import fresh_rig

_TIMES = 7


def run(folder, sizes, *, peers):
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        print("\nThe web view is not measured: Chromium is not installed.")
        return
    fleet = Sites(folder / "web-view", max(sizes))
    fleet.commit()
    heading(f"The web view, {max(sizes):,} specs whose pods are still being created", "measure", "result")
    with fresh_rig() as rig:
        timed(GITOPS_CTL, "sync", "--once", cwd=fleet.path, env=rig.env)
        started = time.perf_counter()
        with (
            subprocess.Popen(
                [GITOPS_CTL, "ui"],
                cwd=fleet.path,
                env=os.environ | rig.env,
                stdout=subprocess.PIPE,
                text=True,
            ) as view,
            sync_playwright() as playwright,
        ):
            try:
                url = view.stdout.readline().strip()
                row("filling the cache", f"{time.perf_counter() - started:.1f} s")
                _measure(
                    rig, fleet.teams[-1], url, playwright.chromium.launch(executable_path=chromium).new_page()
                )
                row("peak memory", f"{peak_mebibytes(view.pid):.0f} MiB")
            finally:
                view.terminate()


def _measure(rig, team, url, page):
    def load(route):
        page.goto("about:blank")
        started = time.perf_counter()
        page.goto(f"{url}#/{route}", wait_until="commit")
        page.wait_for_function("() => document.querySelector('main h1')")
        return time.perf_counter() - started

    def change(number):
        patch = json.dumps({"metadata": {"labels": {"probe": f"number-{number}"}}})
        rig.kubectl("patch", "service", "site-0", f"--namespace={team}", f"--patch={patch}")
        started = time.perf_counter()
        page.wait_for_function(f"() => document.body.textContent.includes('number-{number}')")
        return time.perf_counter() - started

    routes = {
        "the overview": "",
        "a search of all objects": f"?q={team}",
        "the one app that holds them all": "app?sync=bench&app=specs",
        "an object": f"object?id=Service/{team}/site-0&tab=manifest",
    }
    for name, route in routes.items():
        row(f"{name}, from a blank tab", _spread([load(route) for _ in range(_TIMES)]))
    row("a change in the cluster, until the page shows it", _spread(list(map(change, range(_TIMES)))))


def _spread(seconds):
    return f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s"
