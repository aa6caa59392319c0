"""The stand-in for a kubelet: it writes the status that each new pod would reach, and runs nothing."""

import time
from contextlib import closing
from http.client import HTTPException
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec

from gitops_ctl.model.identity import Object
from gitops_ctl.model.metadata import uid
from gitops_ctl.model.timestamps import timestamp
from gitops_ctl.sandbox.admin import Admin

UNPULLABLE = "unpullable"
FAILING = "failing"
# A watch from resourceVersion 0 starts with the pods that are already Pending.
_WAITING_PODS = "/api/v1/pods?watch=1&resourceVersion=0&fieldSelector=status.phase%3DPending"


def simulated_status(pod: Object) -> Object:
    """The status of a Ready pod. A Job's pod succeeds. UNPULLABLE and FAILING ask for those faults."""
    now = timestamp()
    containers = pod["spec"]["containers"]
    stuck = any(UNPULLABLE in container["image"] for container in containers)
    finishes = any(owner["kind"] == "Job" for owner in pod["metadata"].get("ownerReferences", ()))
    fails = any(map(_fails, containers))
    phase = "Pending" if stuck else "Running" if not finishes else "Failed" if fails else "Succeeded"
    ready = str(phase == "Running" and not fails)
    conditions = {"PodScheduled": "True", "Initialized": "True", "ContainersReady": ready, "Ready": ready}
    # Pod addresses are on loopback, so a call to a pod never leaves the machine.
    address = str(IPv4Address("127.128.0.0") + crc32(uid(pod).encode()) % 2**22)
    return {
        "phase": phase,
        "startTime": now,
        "podIP": address,
        "podIPs": [{"ip": address}],
        "conditions": [
            {"type": name, "status": status, "lastTransitionTime": now} for name, status in conditions.items()
        ],
        "containerStatuses": [_container_status(container, phase, now) for container in containers],
    }


def _fails(container: Object) -> bool:
    words = (container["image"], *container.get("command", ()), *container.get("args", ()))
    return any(FAILING in word for word in words)


def _container_status(container: Object, phase: str, now: str) -> Object:
    image = container["image"]
    state: dict[str, Any]
    if UNPULLABLE in image:
        state = {"waiting": {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{image}"'}}
    elif phase in ("Succeeded", "Failed"):
        code, reason = (1, "Error") if _fails(container) else (0, "Completed")
        state = {"terminated": {"exitCode": code, "reason": reason, "startedAt": now, "finishedAt": now}}
    elif _fails(container):
        message = f"back-off 10s restarting failed container={container['name']}"
        state = {"waiting": {"reason": "CrashLoopBackOff", "message": message}}
    else:
        state = {"running": {"startedAt": now}}
    running = "running" in state
    return {"name": container["name"], "image": image, "state": state, "ready": running, "started": running}


def _follow(admin: Admin) -> None:
    with closing(admin.connect(timeout=None)) as watcher, closing(admin.connect()) as writer:
        for line in watcher.call("GET", _WAITING_PODS):
            event = msgspec.json.decode(line)
            if event.get("type") != "ADDED" or event["object"]["status"].get("containerStatuses"):
                continue
            pod = event["object"]
            meta = pod["metadata"]
            writer.call(
                "PATCH",
                f"/api/v1/namespaces/{meta['namespace']}/pods/{meta['name']}/status?fieldManager=kubelet",
                {"metadata": {"uid": meta["uid"]}, "status": simulated_status(pod)},
                "application/merge-patch+json",
            ).read()


def main() -> None:
    admin = Admin.load(Path.cwd())
    while True:
        try:
            _follow(admin)
        except (OSError, HTTPException) as error:
            print(f"reconnecting: {error!r}", flush=True)
        time.sleep(0.25)


if __name__ == "__main__":
    main()
