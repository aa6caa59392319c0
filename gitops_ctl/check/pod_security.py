"""The Pod Security Standards: what a namespace at the `baseline` or `restricted` level refuses in a pod."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gitops_ctl.api.hints import did_you_mean
from gitops_ctl.api.team_namespace import POD_SECURITY, POD_SECURITY_LEVELS
from gitops_ctl.check.workloads import containers, items
from gitops_ctl.model.diagnostics import FieldPath, Problem
from gitops_ctl.model.identity import Object
from gitops_ctl.model.nested import dig

_MODES = ("enforce", "audit", "warn")
_PREFIX = "pod-security.kubernetes.io/"
_VERSION = re.compile(r"latest|v1\.(0|[1-9][0-9]{0,5})")
_CONTEXT = "securityContext"
_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
_VOLUME_FIELDS = {
    *("name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image", "persistentVolumeClaim"),
    *("projected", "secret"),
}
_SELINUX_TYPES = {"", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"}
# Safe in some release. One that a later release added is allowed in the earlier ones too.
_SYSCTLS = re.compile(
    r"kernel\.shm_rmid_forced|net\.ipv4\.(ip_local_port_range|ip_local_reserved_ports|ping_group_range"
    r"|ip_unprivileged_port_start|tcp_(syncookies|fin_timeout|keepalive_(time|intvl|probes)|[rw]mem"
    r"|slow_start_after_idle|notsent_lowat))"
)
_HANDLERS = (
    *(("livenessProbe",), ("readinessProbe",), ("startupProbe",)),
    *(("lifecycle", "postStart"), ("lifecycle", "preStop")),
)
_APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"

_Violation = tuple[FieldPath, str]  # in the pod template, and what is forbidden there


class Policy(NamedTuple):
    level: str
    version: int  # the minor version of Kubernetes whose standards apply


def policy_of(namespace: Object, kubernetes: int) -> Policy | None:
    """What the Namespace enforces. None if it lets every pod in."""
    labels = namespace["metadata"].get("labels", {})
    if labels.get(POD_SECURITY) not in POD_SECURITY_LEVELS[1:]:
        return None
    pinned = _VERSION.fullmatch(labels.get(f"{POD_SECURITY}-version", ""))
    return Policy(
        labels[POD_SECURITY], min(kubernetes, int(pinned[1])) if pinned and pinned[1] else kubernetes
    )


def label_problems(namespace: Object) -> Iterator[Problem]:
    for name, value in namespace["metadata"].get("labels", {}).items():
        path, mode = ("metadata", "labels", name), name.removeprefix(_PREFIX)
        if mode == name:
            continue
        if mode.removesuffix("-version") not in _MODES:
            hint = did_you_mean(mode, [*_MODES, *(f"{each}-version" for each in _MODES)])
            yield Problem(path, "Pod Security ignores this unknown label", hint, of_key=True, check="label")
        elif mode in _MODES and value not in POD_SECURITY_LEVELS:
            message = f"the Pod Security level must be one of {', '.join(POD_SECURITY_LEVELS)}"
            yield Problem(path, message, did_you_mean(value, POD_SECURITY_LEVELS), check="pod-security")
        elif mode not in _MODES and not _VERSION.fullmatch(value):
            yield Problem(path, "the version must be `latest`, or like v1.34", check="pod-security")


def pod_problems(template: Object, policy: Policy, namespace: str) -> Iterator[Problem]:
    """Paths are in the template, whose fields must have the right types."""
    pod = template["spec"]
    lead = f"namespace {namespace} enforces Pod Security `{policy.level}`, which"
    # From 1.35, a pod in its own user namespace may run as root.
    isolated = policy.version >= 35 and pod.get("hostUsers") is False
    violations = dict(_baseline(template, policy.version, isolated and policy.level == "baseline"))
    if policy.level == "restricted":
        violations = dict(_restricted(pod, policy.version, isolated)) | violations
    for path, what in violations.items():
        hint = f"remove it, or lower `{POD_SECURITY}` on the namespace"
        yield Problem(path, f"{lead} forbids {what}", hint, check="pod-security")
    for path, container in containers(pod) if policy.level == "restricted" else ():
        if unset := list(_unset(pod, container, policy.version, isolated)):
            message = f"{lead} needs more in this container's `securityContext`"
            yield Problem(("spec", *path, _CONTEXT), message, f"add {', '.join(unset)}", check="pod-security")


def _contexts(pod: Object) -> list[tuple[FieldPath, Object]]:
    owners = [((), pod), *containers(pod)]
    return [(("spec", *path, _CONTEXT), owner[_CONTEXT]) for path, owner in owners if _CONTEXT in owner]


def _baseline(template: Object, version: int, may_unmask: bool) -> Iterator[_Violation]:
    pod = template["spec"]
    for field in ("hostNetwork", "hostPID", "hostIPC"):
        if pod.get(field):
            yield ("spec", field), f"`{field}`"
    for path, volume in items(pod, "volumes"):
        if "hostPath" in volume:
            yield ("spec", *path, "hostPath"), "a `hostPath` volume"
    for name, value in (dig(template, "metadata", "annotations") or {}).items():
        if name.startswith(_APP_ARMOR) and not re.fullmatch("|runtime/default|localhost/.*", value):
            yield ("metadata", "annotations", name), "this AppArmor profile"
    for at, container in containers(pod):
        for path, port in items(container, "ports"):
            if port.get("hostPort"):
                yield ("spec", *at, *path, "hostPort"), "`hostPort`"
        for handler in _HANDLERS:
            for action in ("httpGet", "tcpSocket") if version >= 34 and handler[0] in container else ():
                if dig(container, *handler, action, "host"):
                    yield ("spec", *at, *handler, action, "host"), "a `host` in a probe or a hook"
    for at, context in _contexts(pod):
        yield from (((*at, *path), what) for path, what in _baseline_context(context, may_unmask))


def _baseline_context(context: Object, may_unmask: bool) -> Iterator[_Violation]:
    if context.get("privileged"):
        yield ("privileged",), "a privileged container"
    if context.get("procMount") == "Unmasked" and not may_unmask:
        yield ("procMount",), "an unmasked /proc"
    if dig(context, "windowsOptions", "hostProcess"):
        yield ("windowsOptions", "hostProcess"), "`hostProcess`"
    for profile in ("seccompProfile", "appArmorProfile"):
        if dig(context, profile, "type") == "Unconfined":
            yield (profile, "type"), f"an Unconfined `{profile}`"
    for path, capability in items(context, "capabilities", "add"):
        if capability not in _CAPABILITIES:
            yield path, f"the capability {capability}"
    for field, value in context.get("seLinuxOptions", {}).items():
        is_forbidden = value not in _SELINUX_TYPES if field == "type" else value and field != "level"
        if is_forbidden:
            yield ("seLinuxOptions", field), f"this SELinux {field}"
    for path, sysctl in items(context, "sysctls"):
        if not _SYSCTLS.fullmatch(sysctl.get("name", "")):
            yield (*path, "name"), "this sysctl"


def _is_linux(pod: Object, version: int) -> bool:
    return version < 25 or dig(pod, "os", "name") != "windows"


def _restricted(pod: Object, version: int, may_be_root: bool) -> Iterator[_Violation]:
    for path, volume in items(pod, "volumes"):
        for source in volume.keys() - _VOLUME_FIELDS:
            yield ("spec", *path, source), f"a `{source}` volume"
    for at, context in _contexts(pod):
        if context.get("runAsNonRoot") is False and not may_be_root:
            yield (*at, "runAsNonRoot"), "`runAsNonRoot: false`"
        if context.get("runAsUser") == 0 and version >= 23 and not may_be_root:
            yield (*at, "runAsUser"), "running as root"
        if context.get("allowPrivilegeEscalation") and version >= 8 and _is_linux(pod, version):
            yield (*at, "allowPrivilegeEscalation"), "privilege escalation"
        for path, capability in items(context, "capabilities", "add") if version >= 22 else ():
            if capability != "NET_BIND_SERVICE":
                yield (*at, *path), f"the capability {capability}"


def _unset(pod: Object, container: Object, version: int, may_be_root: bool) -> Iterator[str]:
    """The settings that `restricted` requires, and that neither the container nor its pod has."""
    own, shared = container.get(_CONTEXT, {}), pod.get(_CONTEXT, {})
    if "runAsNonRoot" not in own and "runAsNonRoot" not in shared and not may_be_root:
        yield "`runAsNonRoot: true`"
    if not _is_linux(pod, version):
        return
    if "allowPrivilegeEscalation" not in own and version >= 8:
        yield "`allowPrivilegeEscalation: false`"
    if "ALL" not in own.get("capabilities", {}).get("drop", ()) and version >= 22:
        yield "`capabilities: {drop: [ALL]}`"
    if "seccompProfile" not in own and "seccompProfile" not in shared and version >= 19:
        yield "`seccompProfile: {type: RuntimeDefault}`"
