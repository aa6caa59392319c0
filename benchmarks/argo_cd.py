"""Argo CD's controller, repo server and Redis as plain processes, tuned for speed."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager

import psutil

from gitops_ctl.kube.client import MERGE_PATCH
from gitops_ctl.sandbox import binaries

PACKAGES = {"argocd-cli==3.4.3": ["argocd"], "redis-server==8.8.0": ["redis-server"]}
_API = "argoproj.io/v1alpha1"
_NAMESPACE = "argocd"
_SYNC_OPTIONS = ["ApplyOutOfSyncOnly=true", "Validate=false"]
_ENVIRONMENT = {
    "ARGOCD_FAKE_IN_CLUSTER": "true",
    "ARGOCD_GPG_ENABLED": "false",
    "ARGOCD_K8S_CLIENT_QPS": "1000",
    "ARGOCD_K8S_CLIENT_BURST": "2000",
    "ARGOCD_SYNC_WAVE_DELAY": "0",
    "ARGOCD_CLUSTER_CACHE_BATCH_EVENTS_PROCESSING": "false",  # or each event waits up to 100 ms
}
_COMMON = ["--redis=127.0.0.1:6379", "--redis-compress=none", "--loglevel=warn"]
_CONTROLLER = [
    f"--namespace={_NAMESPACE}",
    "--repo-server=127.0.0.1:8081",
    "--repo-server-plaintext",
    "--self-heal-backoff-timeout-seconds=0",
]


class ArgoCD:
    name = "Argo CD"

    def __init__(self, rig, fleet):
        self._rig, self._fleet = rig, fleet
        self._programs = binaries.fetch(PACKAGES)
        self._apply(_crd("Application", "applications"), _crd("AppProject", "appprojects"))
        rig.kubectl("wait", "--for=condition=Established", "crd", "--all")
        rig.kubectl("create", "namespace", _NAMESPACE)
        anywhere = {
            "sourceRepos": ["*"],
            "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        }
        self._apply(
            _object("v1", "ConfigMap", "argocd-cm"),
            _object("v1", "Secret", "argocd-secret", stringData={"server.secretkey": "bench"}),
            _object(_API, "AppProject", "default", spec=anywhere),
            *map(self._application, fleet.teams),
        )

    @contextmanager
    def running(self, log):
        """Gives its processes."""
        home = self._rig.sandbox.folder
        env = os.environ | self._rig.env | _ENVIRONMENT | {"HOME": str(home), "TMPDIR": str(home)}
        commands = {
            "redis": ["redis-server", "--bind", "127.0.0.1", "--save", ""],
            "argocd-repo-server": ["argocd", "--disable-tls", "--address=127.0.0.1", *_COMMON],
            "argocd-application-controller": ["argocd", *_CONTROLLER, *_COMMON],
        }
        with ExitStack() as stack:
            processes = []
            for part, (program, *arguments) in commands.items():
                process = psutil.Popen(
                    [self._programs / program, *arguments],
                    env=env | {"ARGOCD_BINARY_NAME": part},
                    cwd=home,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                )
                processes.append(stack.enter_context(process))
                stack.callback(process.kill)
            yield processes

    async def announce(self, client, team):
        """What its webhook does for the one app that a push has changed."""
        path = f"/apis/{_API}/namespaces/{_NAMESPACE}/applications/{team}"
        refresh = {"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}
        await client.request("PATCH", path, refresh, content_type=MERGE_PATCH)

    def _application(self, team):
        spec = {
            "project": "default",
            "source": {
                "repoURL": self._fleet.path.as_uri(),
                "path": f"apps/{team}",
                "targetRevision": "main",
            },
            "destination": {"server": "https://kubernetes.default.svc", "namespace": team},
            "syncPolicy": {"automated": {"prune": True, "selfHeal": True}, "syncOptions": _SYNC_OPTIONS},
        }
        return _object(_API, "Application", team, spec=spec)

    def _apply(self, *items):
        objects = {"apiVersion": "v1", "kind": "List", "items": items}
        self._rig.kubectl("apply", "--server-side", "-f-", input=json.dumps(objects))


def _object(api_version, kind, name, **fields):
    metadata = {"name": name, "namespace": _NAMESPACE, "labels": {"app.kubernetes.io/part-of": "argocd"}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def _crd(kind, plural):
    """With no schema, which also spares the server the work of checking one."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "argoproj.io",
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    metadata = {"name": f"{plural}.argoproj.io"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": spec,
    }
