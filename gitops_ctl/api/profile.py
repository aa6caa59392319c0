"""Profile: run this Release on every matching Target."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from gitops_ctl.api import release_binding
from gitops_ctl.api.definition import Fields, Rule, doc, form, rules
from gitops_ctl.api.kind import Column, SpecKind, condition_column
from gitops_ctl.api.names import LabelKey, Labels, LabelValue, Reference
from gitops_ctl.api.release import GROUP
from gitops_ctl.api.status import CommonStatus
from gitops_ctl.model.order import Stage

_VALUES_FIT = Rule(
    "In and NotIn need values; Exists and DoesNotExist take none",
    lambda each: (each["operator"] in ("In", "NotIn")) == bool(each.get("values")),
    "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
)


class _Requirement(Fields):
    key: Annotated[LabelKey, doc("The label's key.")]
    operator: Annotated[Literal["In", "NotIn", "Exists", "DoesNotExist"], doc("How to test it.")]
    values: Annotated[list[LabelValue], doc("The values, for In and NotIn.")] | UnsetType = UNSET


_Requirements = Annotated[list[Annotated[_Requirement, rules(_VALUES_FIT)]], Meta(max_length=64)]


class LabelSelector(Fields):
    match_labels: Annotated[Labels, doc("Labels that a Target must have.")] | UnsetType = UNSET
    match_expressions: Annotated[_Requirements, doc("Tests that it must all pass.")] | UnsetType = UNSET


_Duration = Annotated[
    str,
    Meta(min_length=1),
    form("([0-9]{1,4}h)?([0-9]{1,4}m)?([0-9]{1,5}s)?", "a duration", "write it like 30s, 5m or 1h30m"),
]


class _Rollout(Fields):
    steps: Annotated[
        list[LabelSelector],
        Meta(min_length=1, max_length=16),
        doc("A Target goes with the first step that matches it. Those that match none go last."),
    ]
    soak: (
        Annotated[
            _Duration, doc("How long the sites of earlier steps must have been ready before a step starts.")
        ]
        | UnsetType
    ) = UNSET


class ProfileSpec(Fields):
    release_ref: Annotated[Reference, doc("The Release to run. Change it to promote or roll back.")]
    target_selector: (
        Annotated[LabelSelector, doc("Which Targets of this namespace. Empty matches all.")] | UnsetType
    ) = UNSET
    rollout: Annotated[_Rollout, doc("Moves the Targets to a new Release step by step.")] | UnsetType = UNSET


class _Version(Fields):
    name: Annotated[str, doc("The Release's name.")]
    digest: Annotated[str, doc("A digest of its spec.")]


class _RolloutStatus(Fields):
    step: Annotated[int, doc("The latest step that has started, from 1.")]
    steps: Annotated[int, doc("How many steps have Targets, the last one included.")]
    reason: Annotated[Literal["Progressing", "Soaking", "Stalled"], doc("Why it waits.")]
    message: Annotated[str, doc("The same, for people.")]
    soak_until: Annotated[str, doc("When the next step starts, if the sites stay ready.")] | UnsetType = UNSET
    previous: (
        Annotated[_Version, doc("The Release that it started from. Going back to it skips the steps.")]
        | UnsetType
    ) = UNSET


class _TargetStatus(Fields):
    name: Annotated[str, doc("The Target's name.")]
    step: Annotated[int, doc("Its step, from 1.")]
    state: Annotated[Literal["Ready", "Progressing", "Stalled"], doc("How its site is doing.")]
    release: Annotated[str, doc("The Release that it is bound to, if any yet.")] | UnsetType = UNSET


class ProfileStatus(CommonStatus):
    matched_targets: Annotated[int, doc("How many Targets match.")] | UnsetType = UNSET
    ready_targets: Annotated[int, doc("On how many of them the site is ready.")] | UnsetType = UNSET
    rollout: Annotated[_RolloutStatus, doc("The rollout that is under way, if any.")] | UnsetType = UNSET
    targets: (
        Annotated[list[_TargetStatus], doc("With `spec.rollout`: the first 1,000 Targets, by step.")]
        | UnsetType
    ) = UNSET


KIND = SpecKind(
    group=GROUP,
    kind="Profile",
    plural="profiles",
    description="Runs a Release on every matching Target, through one ReleaseBinding for each.",
    spec=ProfileSpec,
    status=ProfileStatus,
    columns=(
        Column("Release", ".spec.releaseRef.name"),
        Column("Targets", ".status.matchedTargets", "integer"),
        condition_column(),
    ),
    finalizer=f"{GROUP}/profile-finalizer",
    child_kinds=(release_binding.KIND.group_kind,),
    renderer="gitops_ctl.render.profile:RENDERER",
    controller="gitops_ctl.controllers.releases.profile:Profiles",
    apply_stage=Stage.WORKLOADS,
    reconcile_stage=Stage.PROFILES,
)
