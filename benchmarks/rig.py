"""A fresh sandbox to measure on, with an account whose requests the server counts, and optional latency."""

import asyncio
import json
import re
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import yaml

from benchmarks.measure import timed, wait_for_calm
from gitops_ctl.api.crd import crd
from gitops_ctl.api.kinds import ALL_KINDS
from gitops_ctl.sandbox.control_plane import Sandbox

# The sandbox's own controllers are not service accounts, so this flow is the measured process alone.
_REQUESTS = re.compile(
    r'^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="service-accounts".* (\S+)$', re.M
)
_SERVERS = ("kube-apiserver", "etcd", "kube-controller-manager")


class Rig:
    def __init__(self, sandbox, latency):
        self.sandbox = sandbox
        self.kubectl("create", "serviceaccount", "bench")
        self.kubectl(
            "create",
            "clusterrolebinding",
            "bench",
            "--clusterrole=cluster-admin",
            "--serviceaccount=default:bench",
        )
        config = yaml.safe_load(sandbox.kubeconfig.read_text())
        config["users"][0]["user"] = {
            "token": self.kubectl("create", "token", "bench", "--duration=6h").strip()
        }
        if latency:
            cluster = config["clusters"][0]["cluster"]
            cluster["server"] = (
                f"https://127.0.0.1:{_slow_link(int(cluster['server'].rpartition(':')[2]), latency)}"
            )
        self.kubeconfig = sandbox.folder / "bench.kubeconfig"
        self.kubeconfig.write_text(json.dumps(config))
        self.env = {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(sandbox.folder / "kubectl-cache")}

    def kubectl(self, *args, input=None):
        """As the administrator: neither counted nor delayed."""
        command = [self.sandbox.kubectl, f"--kubeconfig={self.sandbox.kubeconfig}", "--cache-dir=", *args]
        return subprocess.run(command, input=input, capture_output=True, text=True, check=True).stdout

    def install_crds(self):
        """Ours, off the clock."""
        crds = {"apiVersion": "v1", "kind": "List", "items": [crd(kind) for kind in ALL_KINDS.values()]}
        self.kubectl("apply", "--server-side", "-f-", input=json.dumps(crds))
        self.kubectl("wait", "--for=condition=Established", "crd", "--all")

    def requests(self):
        return int(sum(map(float, _REQUESTS.findall(self.kubectl("get", "--raw=/metrics")))))

    def server_cpu(self):
        """The CPU seconds that the control plane has used."""
        everything = psutil.process_iter(["name", "cwd"])
        servers = (
            each
            for each in everything
            if each.info["name"] in _SERVERS and each.info["cwd"] == str(self.sandbox.folder)
        )
        return sum(sum(each.cpu_times()[:2]) for each in servers)

    def timed(self, *command, **options):
        requests = self.requests()
        wait_for_calm()
        cpu = self.server_cpu()
        run = timed(*command, env=self.env, **options)
        return run._replace(server_cpu=self.server_cpu() - cpu, requests=self.requests() - requests)


@contextmanager
def fresh_rig(*, latency=0.0, pods=False, controller_qps=20):
    """20 requests a second is what Kubernetes gives its own controllers by default."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Sandbox(Path(folder, "sandbox"), controller_qps=controller_qps).running(pods=pods) as sandbox,
    ):
        yield Rig(sandbox, latency)


def _slow_link(port, round_trip):
    """A loopback port that leads to `port`, with half of the round trip added in each direction."""
    loop = asyncio.new_event_loop()

    async def carry(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(2**18):
                loop.call_later(round_trip / 2, lambda data=data: writer.is_closing() or writer.write(data))
        loop.call_later(round_trip / 2, writer.close)

    async def connect(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

    server = loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return server.sockets[0].getsockname()[1]
