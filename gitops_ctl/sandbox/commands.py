"""The command line of each process in the sandbox. All of them run in its folder."""

import sys
from pathlib import Path

# etcd listens on sockets in the private folder, out of other users' reach. It needs names like host:port.
_ETCD_CLIENTS = "unix://etcd-clients:0"
_ETCD_PEERS = "unix://etcd-peers:0"
ETCD_SOCKET = _ETCD_CLIENTS.removeprefix("unix://")

_CONTROLLERS = (
    "clusterrole-aggregation",
    "deployment",
    "garbagecollector",
    "job",
    "namespace",
    "pv-protection",
    "pvc-protection",
    "replicaset",
    "resourcequota",
    "root-ca-cert-publisher",
    "serviceaccount",
    "statefulset",
    "ttl-after-finished",
)


def etcd(binaries: Path) -> list[str]:
    return [
        str(binaries / "etcd"),
        "--data-dir=etcd",
        f"--listen-client-urls={_ETCD_CLIENTS}",
        f"--advertise-client-urls={_ETCD_CLIENTS}",
        f"--listen-peer-urls={_ETCD_PEERS}",
        f"--initial-advertise-peer-urls={_ETCD_PEERS}",
        f"--initial-cluster=default={_ETCD_PEERS}",
        "--unsafe-no-fsync",
        # Short timeouts start etcd sooner: even a single member waits for one election.
        "--heartbeat-interval=20",
        "--election-timeout=100",
        "--logger=zap",
        "--log-level=error",
    ]


def api_server(binaries: Path, port: str) -> list[str]:
    return [
        str(binaries / "kube-apiserver"),
        f"--etcd-servers={_ETCD_CLIENTS}",
        "--bind-address=127.0.0.1",
        f"--secure-port={port}",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        # Service addresses are on loopback, so a call to a webhook or an APIService never leaves the machine.
        "--service-cluster-ip-range=127.96.0.0/16",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--client-ca-file=ca.crt",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--allow-privileged=true",  # as in most real clusters
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=service-accounts.key",
        "--service-account-signing-key-file=service-accounts.key",
        "--profiling=false",
        # WatchList needs a later etcd than conda-forge's. With it, a watch without a resourceVersion fails.
        "--feature-gates=WatchList=false",
    ]


def controller_manager(binaries: Path, qps: int) -> list[str]:
    return [
        str(binaries / "kube-controller-manager"),
        "--kubeconfig=controllers.kubeconfig",
        f"--controllers={','.join(_CONTROLLERS)}",
        "--root-ca-file=ca.crt",
        "--leader-elect=false",
        "--secure-port=0",
        f"--kube-api-qps={qps}",
        f"--kube-api-burst={qps * 3 // 2}",
    ]


def module(name: str) -> list[str]:
    return [sys.executable, "-m", f"gitops_ctl.sandbox.{name}"]
