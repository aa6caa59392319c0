"""A one-node cluster with real containers: the sandbox's servers, a kubelet, containerd and kube-proxy.

It changes the network and the mounts, so it runs only in the private namespaces that __main__.py makes.
"""

import json
import os
import secrets
import socket
import subprocess
from pathlib import Path

from gitops_ctl.sandbox import binaries, commands
from gitops_ctl.sandbox.admin import Admin
from gitops_ctl.sandbox.certificates import Identity
from gitops_ctl.sandbox.processes import Process
from tests.e2e.images import PAUSE
from tests.support.waiting import eventually

IMAGES_VARIABLE = "GITOPS_CTL_E2E_IMAGES"
CNI_PLUGINS = "/usr/lib/cni"
PROGRAMS = {
    f"kubernetes-node=={binaries.KUBERNETES_VERSION}": ["kubelet", "kube-proxy"],
    f"kubernetes-server=={binaries.KUBERNETES_VERSION}": ["kube-scheduler"],
}
ADDRESS = "10.200.0.1"  # the node's, on the pods' bridge

_PODS = "10.200.0.0/24"
_SERVICES = "10.201.0.0/16"
_API_SERVICE = "10.201.0.1"
_KERNEL_SETTINGS = {"kernel/panic": "10", "kernel/panic_on_oops": "1", "vm/overcommit_memory": "1"}


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Node:
    """Has what tests.support.cluster.Cluster needs of a sandbox."""

    def __init__(self, folder):
        self.folder = folder
        self.kubeconfig = folder / "kubeconfig"
        self._servers = binaries.control_plane()
        self._programs = binaries.fetch(PROGRAMS)
        self.kubectl = self._servers / "kubectl"
        self._processes = []

    def start(self):
        interfaces = [each["ifname"] for each in json.loads(run("ip", "-json", "link", "show", "up")) if each]
        assert os.getppid() == 1 and not interfaces, "run these tests through `make e2e`"
        self._set_up_network()
        self._set_up_mounts()
        self._start_control_plane()
        self._start_containerd()
        self._start_kubelet()
        self._start_proxy()

    def spawn(self, program, *arguments):
        process = Process(self.folder, Path(program).name)
        process.start([program, *arguments])
        self._processes.append(process)

    def wait_for(self, *command):
        def succeeds():
            for process in self._processes:
                if not process.find():
                    raise RuntimeError(f"{process.name} ended:\n{process.log_tail()}")
            return subprocess.run(command, capture_output=True).returncode == 0

        eventually(succeeds, timeout=180, interval=0.5)

    def _wait_for_kubectl(self, *arguments):
        self.wait_for(self.kubectl, f"--kubeconfig={self.kubeconfig}", *arguments)

    def _write(self, name, content):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return self.folder / name

    def _set_up_network(self):
        socket.sethostname("node")
        for command in (
            "link set lo up",
            "link add pods type bridge",
            f"address add {ADDRESS}/24 dev pods",
            "link set pods up",
            f"route add {_SERVICES} dev pods",
        ):
            run("ip", *command.split())
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")

    def _set_up_mounts(self):
        # These settings belong to the whole machine. The kubelet sees the values it wants, and cannot write.
        for folder in ("/proc/sys/kernel", "/proc/sys/vm"):
            run("mount", "--bind", "--options=ro", folder, folder)
        for setting, value in _KERNEL_SETTINGS.items():
            run("mount", "--bind", self._write(setting, value), f"/proc/sys/{setting}")
        for folder in ("/run", "/var/lib", "/var/log"):
            run("mount", "--types=tmpfs", "tmpfs", folder)
        run("mount", "--make-rshared", "/")

    def _start_control_plane(self):
        authority = Identity.create("node")
        authority.save(self.folder / "ca")
        for name in ("server", "service-accounts"):
            Identity.create(name, authority, [ADDRESS, _API_SERVICE]).save(self.folder / name)
        self.admin = Admin(
            f"https://{ADDRESS}:6443", (self.folder / "ca.crt").read_text(), secrets.token_hex()
        )
        self.admin.save(self.folder)
        self._write("tokens.csv", f"{self.admin.token},admin,admin,system:masters\n")
        self.spawn(*commands.etcd(self._servers))
        # The last of a repeated flag counts, so these replace the sandbox's loopback settings.
        self.spawn(
            *commands.api_server(self._servers, "6443"),
            f"--bind-address={ADDRESS}",
            f"--advertise-address={ADDRESS}",
            f"--service-cluster-ip-range={_SERVICES}",
            "--endpoint-reconciler-type=lease",
            "--kubelet-preferred-address-types=InternalIP",
        )
        self._wait_for_kubectl("get", "--raw=/readyz")
        client = ["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"]
        signing = ["--root-ca-file=ca.crt", "--service-account-private-key-file=service-accounts.key"]
        self.spawn(self._servers / "kube-controller-manager", *client, *signing)
        self.spawn(self._programs / "kube-scheduler", *client)

    def _start_containerd(self):
        addresses = {"type": "host-local", "subnet": _PODS, "routes": [{"dst": "0.0.0.0/0"}]}
        bridge = {
            "type": "bridge",
            "bridge": "pods",
            "isGateway": True,
            "hairpinMode": True,
            "ipam": addresses,
        }
        self._write("cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})
        config = f"""
            version = 2
            root = "{self.folder}/containerd"
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{PAUSE}"
            cni = {{bin_dir = "{CNI_PLUGINS}", conf_dir = "{self.folder}/cni"}}
            # These three let the node run inside a container or a small virtual machine.
            disable_apparmor = true
            disable_hugetlb_controller = true
            restrict_oom_score_adj = true
        """
        self.spawn("containerd", f"--config={self._write('containerd.toml', config)}")
        self.wait_for("ctr", "version")
        for archive in Path(os.environ[IMAGES_VARIABLE]).iterdir():
            run("ctr", "--namespace=k8s.io", "images", "import", archive)

    def _start_kubelet(self):
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "resolvConf": "",
            # The kubelet manages no resources: the machine is not its own.
            "featureGates": {"KubeletInUserNamespace": True},
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
            "failSwapOn": False,
            "evictionHard": {"memory.available": "1Mi"},
            "imageGCHighThresholdPercent": 100,
        }
        self.spawn(
            self._programs / "kubelet",
            f"--config={self._write('kubelet.json', config)}",
            "--kubeconfig=kubeconfig",
            f"--node-ip={ADDRESS}",
        )
        self._wait_for_kubectl("wait", "node/node", "--for=condition=Ready", "--timeout=0")

    def _start_proxy(self):
        config = {
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig)},
            "clusterCIDR": _PODS,
            "mode": "nftables",
            # Zero leaves the machine's connection tracking as it is.
            "conntrack": {"maxPerCore": 0, "tcpCloseWaitTimeout": "0s", "tcpEstablishedTimeout": "0s"},
        }
        self.spawn(self._programs / "kube-proxy", f"--config={self._write('kube-proxy.json', config)}")
