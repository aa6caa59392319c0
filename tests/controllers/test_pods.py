import pytest

from gitops_ctl.controllers.pods import pod_cause

KILLED = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
LOOPING = {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 40s restarting failed container"}}
NO_NODE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes"}


def container(state, field="containerStatuses", **more):
    return {field: [{"name": "web", "ready": False, "state": state, **more}]}


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        ({}, ""),
        (container({"waiting": {"reason": "ContainerCreating"}}), ""),
        (container({"running": {}}), ""),
        (container({"running": {}}, ready=True, lastState=KILLED, restartCount=1), ""),
        (container({"terminated": {"exitCode": 0, "reason": "Completed"}}), ""),
        ({"conditions": [NO_NODE]}, "Unschedulable: 0/3 nodes"),
        ({"phase": "Failed", "reason": "Evicted", "message": "low on disk"}, "Evicted: low on disk"),
        (
            container({"waiting": {"reason": "ErrImagePull", "message": "not found"}}),
            "ErrImagePull: not found",
        ),
        (container(KILLED, "initContainerStatuses"), "OOMKilled: container web exited with 137"),
        *(
            (
                container(state, lastState=KILLED, restartCount=3),
                "CrashLoopBackOff: container web exited with 137 (OOMKilled)",
            )
            for state in (LOOPING, {"running": {}}, KILLED)
        ),
    ],
)
def test_a_pods_cause_is_read_from_its_status(status, cause):
    assert pod_cause({"status": status}) == cause
