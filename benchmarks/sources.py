"""100 charts and 100 overlays, with a loop over `helm template` and `kustomize build` as the peer."""

import asyncio
import os
import random
import shutil
import subprocess
import sys
import time

import psutil
import yaml

from benchmarks.fleets import Fleet
from benchmarks.latency import rolled
from benchmarks.measure import GITOPS_CTL, heading, median, percentile, row, timed, versus, wait_for_calm
from benchmarks.rig import fresh_rig
from gitops_ctl.kube.connection import Address, connect
from gitops_ctl.sandbox import binaries

_COUNT = 100
_TIMES = 5
_COMMITS = 20
_REPOSITORY = "registry.example.com/site"
_RELEASE = """\
apiVersion: gitops-ctl.dev/v1alpha1
kind: HelmChart
metadata: {{name: {name}, namespace: charts}}
spec:
  chart: ../../charts/{name}
  valuesFiles: [{name}.values.yaml]
"""
_BASE = """\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}}}
spec:
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      containers:
        - {{name: site, image: {repository}, envFrom: [{{configMapRef: {{name: {name}}}}}]}}
---
apiVersion: v1
kind: Service
metadata: {{name: {name}}}
spec:
  selector: {{app: {name}}}
  ports: [{{port: 80}}]
"""
_OVERLAY = """\
resources: [../base]
namespace: overlays
images: [{{name: {repository}, newTag: "1.0"}}]
configMapGenerator: [{{name: {name}, literals: [level=info]}}]
patches:
  - target: {{kind: Deployment}}
    patch: "- {{op: add, path: /spec/replicas, value: 2}}"
"""
_LOOP = """\
for name in $(ls charts); do
  helm template $name charts/$name -n charts -f specs/releases/$name.values.yaml --include-crds --skip-tests
  echo ---
  kustomize build specs/$name/prod
done
"""


class Sources(Fleet):
    """Each chart is a `helm create` of its own, and each overlay has a base of its own."""

    def __init__(self, path, env):
        super().__init__(path)
        self.names = [f"site-{number:03}" for number in range(_COUNT)]
        namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {{name: {}}}\n"
        self.write("specs/namespaces.yaml", "---\n".join(map(namespace.format, ("charts", "overlays"))))
        (path / "charts").mkdir()
        for name in self.names:
            timed("helm", "create", f"charts/{name}", cwd=path, env=env)
            self.write(f"specs/releases/{name}.yaml", _RELEASE.format(name=name))
            self.release(name, "1.0")
            self.write(f"specs/{name}/base/site.yaml", _BASE.format(name=name, repository=_REPOSITORY))
            self.write(f"specs/{name}/base/kustomization.yaml", "resources: [site.yaml]\n")
            self.write(
                f"specs/{name}/prod/kustomization.yaml", _OVERLAY.format(name=name, repository=_REPOSITORY)
            )

    def release(self, name, tag):
        self.write(
            f"specs/releases/{name}.values.yaml", f'image: {{repository: {_REPOSITORY}, tag: "{tag}"}}\n'
        )
        return f"{_REPOSITORY}:{tag}"


def run(folder, sizes, *, peers):
    cache = folder / "sources-cache"
    path = f"{binaries.fetch(binaries.TOOLS)}{os.pathsep}{os.environ['PATH']}"
    env = {"PATH": path, binaries.CACHE_VARIABLE: str(cache), "KUBECONFIG": os.devnull}
    fleet = Sources(folder / "sources", env)
    _render(fleet, env, cache)
    fleet.commit()
    _daemon(fleet, env, folder / "sources.log")


def _render(fleet, env, cache):
    def measure(*command):
        return timed(*command, cwd=fleet.path, env=env)

    def first():
        for made in (cache, fleet.path / "rendered"):
            shutil.rmtree(made, ignore_errors=True)
        return measure(GITOPS_CTL, "render")

    # Taken in turns, so that a slow minute of the machine falls on all three.
    rounds = [(measure("sh", "-ec", _LOOP), first(), measure(GITOPS_CTL, "render")) for _ in range(_TIMES)]
    loop, cold, warm = map(median, zip(*rounds, strict=True))
    if _objects(measure(GITOPS_CTL, "render", "--stdout").output) != _objects(loop.output):
        sys.exit("gitops-ctl no longer renders the same objects as helm and kustomize")
    heading(
        f"{_COUNT} charts and {_COUNT} overlays, median of {_TIMES}", "work", "gitops-ctl", "a loop", "ratio"
    )
    versus("first `render`", cold, loop)
    versus("`render` with a warm cache", warm, loop)


def _objects(text):
    """By kind, namespace and name. Helm leaves the release's namespace out."""
    found = [obj for obj in yaml.load_all(text, yaml.CSafeLoader) if obj and obj["kind"] != "Namespace"]
    return {
        (obj["kind"], obj["metadata"].setdefault("namespace", "charts"), obj["metadata"]["name"]): obj
        for obj in found
    }


def _daemon(fleet, env, log_path):
    with fresh_rig(pods=True, controller_qps=500) as rig, log_path.open("w") as log:
        env = os.environ | env | rig.env
        command = [GITOPS_CTL, "sync", "--interval", "0.1", "--repo", fleet.path]
        with psutil.Popen(command, env=env, stderr=log) as daemon:
            try:
                while subprocess.run(
                    [GITOPS_CTL, "status", "--name=bench"], env=env, capture_output=True
                ).returncode:
                    if daemon.poll() is not None:
                        sys.exit(log_path.read_text()[-2000:])
                    time.sleep(5)
                wait_for_calm()
                delays = asyncio.run(_commits(rig, fleet))
            finally:
                daemon.terminate()
    spread = ", ".join(f"p{share} {percentile(delays, share) * 1000:.0f} ms" for share in (50, 95))
    row(
        f"a commit of one chart's values to its Deployment, {_COMMITS} times, `--interval 0.1`",
        spread,
        "",
        "",
    )


async def _commits(rig, fleet):
    pick, delays = random.Random(0), []
    async with connect(Address(str(rig.sandbox.kubeconfig))) as client:
        for number in range(_COMMITS):
            await asyncio.sleep(pick.uniform(0.5, 0.6))  # anywhere between two polls
            image = fleet.release(name := pick.choice(fleet.names), f"2.{number}")
            delays.append(
                await rolled(client, "charts", name, image, lambda: asyncio.to_thread(fleet.commit))
            )
    return delays
