"""The decision about one object, and whose fields move with it."""

import pytest

from gitops_ctl.apply import fields, ownership
from gitops_ctl.apply.plan import Claim, plan, with_digest
from gitops_ctl.model.metadata import with_metadata
from gitops_ctl.runtime.errors import Failure, Waiting
from tests.support import plain

US = "gitops-ctl/platform"
WANTED = with_digest(plain.deployment("shop", "web", replicas=2))
COUNT, PAUSED = fields.at("spec", "replicas"), fields.at("spec", "paused")
RESTART = fields.at("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")
OWNER = {"apiVersion": "example.com/v1", "kind": "App", "name": "web", "uid": "1", "controller": True}


def entry(manager, owned=PAUSED, operation="Update", **more):
    return {"manager": manager, "operation": operation, "fieldsV1": owned, **more}


OURS = entry(US, fields.union([COUNT, fields.at("spec", "template")]), "Apply", time="2")


def live(*entries, **metadata):
    return with_metadata(WANTED, managedFields=list(entries), **metadata)


def decision(obj, **claim):
    try:
        step = plan(WANTED, obj, Claim(US, **claim))
    except (Failure, Waiting) as trouble:
        return trouble.reason
    return step and ("adopt" if step.adopted else "repair" if step.drift else "apply")


@pytest.mark.parametrize(
    ("obj", "plainly", "with_adopt"),
    [
        (None, "apply", "apply"),
        (live(OURS), None, None),
        (live(OURS, annotations={}), "apply", "apply"),
        (live(OURS, entry("kubectl-edit")), "repair", "repair"),
        (live(OURS, entry("kubectl-rollout", RESTART)), None, None),
        (live(OURS, entry("kubectl", subresource="status")), None, None),
        (live(OURS, entry("an-operator")), None, None),
        (live(OURS, ownerReferences=[OWNER]), None, None),
        (live(OURS, deletionTimestamp="now"), "Terminating", "Terminating"),
        (live(), "NotOwned", "adopt"),
        (live(entry("helm")), "NotOwned", "adopt"),
        (live(entry(US)), "NotOwned", "adopt"),
        (live({**OURS, "subresource": "status"}), "NotOwned", "adopt"),
        (live(entry("helm"), ownerReferences=[OWNER]), "Conflict", "Conflict"),
        (live(entry("gitops-ctl/other", operation="Apply")), "Conflict", "Conflict"),
        (live(entry("gitops-ctl-orphaned/other", operation="Apply")), "NotOwned", "adopt"),
    ],
)
def test_who_may_write(obj, plainly, with_adopt):
    assert (decision(obj), decision(obj, adopt=True)) == (plainly, with_adopt)


def test_adoption_takes_a_predecessors_fields_and_no_controllers():
    theirs = entry("an-operator", fields.at("spec", "minReadySeconds"))
    obj = live(entry("kubectl-client-side-apply", fields.union([PAUSED, RESTART])), theirs)
    ours, left, untouched = plan(WANTED, obj, Claim(US, adopt=True)).managed_fields
    assert (ours["manager"], ours["fieldsV1"], left["fieldsV1"], untouched) == (US, PAUSED, RESTART, theirs)


def test_an_autoscaled_count_is_disowned_with_the_next_change_and_not_before():
    assert plan(WANTED, live(OURS, entry("kubectl-edit", COUNT)), Claim(US), autoscaled=True) is None
    step = plan(WANTED, live(OURS, annotations={}), Claim(US), autoscaled=True)
    assert "replicas" not in step.body["spec"]
    assert step.managed_fields == [{**OURS, "fieldsV1": fields.at("spec", "template")}]


def test_a_restored_copy_is_not_ours_but_an_object_with_an_edited_identity_is():
    identity = fields.at("metadata", "annotations", "gitops-ctl.dev/identity")
    copy = live({**OURS, "fieldsV1": identity}, namespace="restored")
    assert (ownership.sync_of(copy), decision(copy), decision(copy, adopt=True)) == (
        None,
        "NotOwned",
        "adopt",
    )
    assert ownership.sync_of(live(OURS, entry("kubectl-edit", identity), namespace="edited")) == "platform"


def test_rivals_are_those_who_wrote_after_us():
    others = [entry("late", time="4"), entry("early", time="3"), entry("before", time="1")]
    obj = live(OURS, *others, entry("controller", subresource="status", time="5"))
    assert [each["manager"] for each in ownership.rivals(obj, US)] == ["early", "late"]
