"""`python -m benchmarks [PART...]`: prints the results as Markdown."""

import compileall
import os
import platform
import tempfile
from pathlib import Path

import click

import gitops_ctl
from benchmarks import cluster, daemon, fan_out, offline, sources, versus_argo_cd, web_view

_PARTS = {
    "offline": offline.run,
    "cluster": cluster.run,
    "mixed": cluster.run_mixed,
    "distant": cluster.run_distant,
    "busy": cluster.run_busy,
    "apps": cluster.run_apps,
    "fan-out": fan_out.run,
    "sources": sources.run,
    "daemon": daemon.run,
    "argo-cd": versus_argo_cd.run,
    "web-view": web_view.run,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(_PARTS)))
@click.option("--size", "sizes", multiple=True, type=click.IntRange(min=10), default=[10, 1000, 10000])
@click.option("--kubectl/--no-kubectl", "peers", default=True, help="kubectl takes most of the time.")
def main(parts, sizes, peers):
    """Time gitops-ctl beside its peers. With no PARTS, all of them."""
    print(
        platform.system(), platform.machine(), f"{os.cpu_count()} cores, Python {platform.python_version()}"
    )
    compileall.compile_dir(gitops_ctl.__path__[0], quiet=1)  # as an install does
    with tempfile.TemporaryDirectory() as folder:
        for part in parts or _PARTS:
            _PARTS[part](Path(folder), sizes, peers=peers)


main()
