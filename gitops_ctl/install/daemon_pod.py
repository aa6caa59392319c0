"""The daemon's pod: its command line, its credentials, and a `restricted` security context. Pure."""

from typing import NamedTuple
from urllib.parse import urlsplit

from gitops_ctl.daemon.endpoints import SECRET_VARIABLE
from gitops_ctl.install.daemon_options import DaemonOptions
from gitops_ctl.kube import lease
from gitops_ctl.model.identity import Object

_USER = 65532  # as in the Dockerfile: ssh refuses a user that /etc/passwd lacks
_CONTAINER = "sync"
_PORT = 8080
_FOLDER = "/etc/gitops-ctl"
_GIT = f"{_FOLDER}/git"
# Git reads the login from files at each fetch, so that a rotated password needs no restart.
_CREDENTIAL_HELPER = (
    f'!f() {{ test "$1" != get || printf "username=%s\\npassword=%s\\n" '
    f'"$(cat {_GIT}/username)" "$(cat {_GIT}/password)"; }}; f'
)
_SSH_COMMAND = (
    f"ssh -i {_GIT}/ssh-privatekey -o IdentitiesOnly=yes "
    f"-o UserKnownHostsFile={_GIT}/known_hosts -o StrictHostKeyChecking=yes"
)


class SecretMount(NamedTuple):
    name: str
    secret: str
    keys: tuple[str, ...]  # the pod does not start without these; with none, it gets every key
    env: dict[str, str]


def secret_mounts(daemon: DaemonOptions) -> list[SecretMount]:
    found = []
    if daemon.git_secret and daemon.uses_ssh:
        keys = ("ssh-privatekey", "known_hosts")
        found.append(SecretMount("git", daemon.git_secret, keys, {"GIT_SSH_COMMAND": _SSH_COMMAND}))
    elif daemon.git_secret:
        env = {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"credential.https://{urlsplit(daemon.repo).netloc}.helper",
            "GIT_CONFIG_VALUE_0": _CREDENTIAL_HELPER,
        }
        found.append(SecretMount("git", daemon.git_secret, ("username", "password"), env))
    if daemon.age_secret:
        env = {"SOPS_AGE_KEY_FILE": f"{_FOLDER}/age/age.agekey"}
        found.append(SecretMount("age", daemon.age_secret, ("age.agekey",), env))
    if daemon.helm_secret:
        env = {
            "HELM_REGISTRY_CONFIG": f"{_FOLDER}/helm/.dockerconfigjson",
            "HELM_REPOSITORY_CONFIG": f"{_FOLDER}/helm/repositories.yaml",
        }
        found.append(SecretMount("helm", daemon.helm_secret, (), env))
    return found


def pod_spec(daemon: DaemonOptions, account: str, labels: dict[str, str]) -> Object:
    volumes = [
        {
            "name": each.name,
            "secret": {
                "secretName": each.secret,
                "defaultMode": 0o440,
                **({"items": [{"key": key, "path": key} for key in each.keys]} if each.keys else {}),
            },
        }
        for each in secret_mounts(daemon)
    ]
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
    return {
        "serviceAccountName": account,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "fsGroup": _USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "topologySpreadConstraints": [{**spread, "labelSelector": {"matchLabels": labels}}],
        "containers": [_container(daemon)],
        # /tmp is HOME. As an emptyDir, it keeps the last commit and the build cache over a restart.
        "volumes": [{"name": "tmp", "emptyDir": {}}, *volumes],
    }


def _container(daemon: DaemonOptions) -> Object:
    values = {"HOME": "/tmp", lease.NAMESPACE_VARIABLE: lease.NAMESPACE} | {
        name: value for each in secret_mounts(daemon) for name, value in each.env.items()
    }
    env: list[Object] = [{"name": name, "value": _literal(value)} for name, value in values.items()]
    if daemon.webhook_secret:
        source = {"secretKeyRef": {"name": daemon.webhook_secret, "key": "token"}}
        env.append({"name": SECRET_VARIABLE, "valueFrom": source})
    given = {
        "repo": daemon.repo,
        "ref": daemon.ref,
        "cluster": daemon.cluster,
        "cleanup-hook": daemon.cleanup_hook,
        "move-from": daemon.move_from,
    }
    arguments = [_literal(f"--{name}={value}") for name, value in given.items() if value]
    return {
        "name": _CONTAINER,
        "image": daemon.image,
        "args": ["sync", *arguments, *["--adopt"] * daemon.adopt, f"--listen=:{_PORT}", "--log-format=json"],
        "env": env,
        **({"envFrom": [{"secretRef": {"name": daemon.notify_secret}}]} if daemon.notify_secret else {}),
        "ports": [{"name": "http", "containerPort": _PORT}],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": "http"}, "timeoutSeconds": 5},
        "livenessProbe": {
            "httpGet": {"path": "/healthz", "port": "http"},
            "timeoutSeconds": 5,
            "failureThreshold": 6,
        },
        # No memory limit: use grows with the cluster, and a guess would kill the daemon on a large one.
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": "tmp", "mountPath": "/tmp"},
            *(
                {"name": each.name, "mountPath": f"{_FOLDER}/{each.name}", "readOnly": True}
                for each in secret_mounts(daemon)
            ),
        ],
    }


def options_in(pod: Object) -> set[str]:
    """The options that a daemon's pod was made with, each without its dashes. Every release's pod is read."""
    found = {f"{each['name']}-secret" for each in pod.get("volumes", ()) if "secret" in each}
    for container in pod["containers"]:
        if container["name"] == _CONTAINER:
            found |= {each.removeprefix("--").partition("=")[0] for each in container.get("args", ())}
            if any(each["name"] == SECRET_VARIABLE for each in container.get("env", ())):
                found.add("webhook-secret")
            if any("secretRef" in each for each in container.get("envFrom", ())):
                found.add("notify-secret")
    return found


def _literal(text: str) -> str:
    """Escapes `$` as `$$`, so that the kubelet does not expand `$(NAME)` in an argument or variable."""
    return text.replace("$", "$$")
