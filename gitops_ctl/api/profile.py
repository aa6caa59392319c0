"""Profile: run this Release on every matching Target."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from gitops_ctl.api import release_binding
from gitops_ctl.api.definition import Fields, Rule, doc, rules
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


class _Selector(Fields):
    match_labels: Annotated[Labels, doc("Labels that a Target must have.")] | UnsetType = UNSET
    match_expressions: Annotated[_Requirements, doc("Tests that it must all pass.")] | UnsetType = UNSET


class ProfileSpec(Fields):
    release_ref: Annotated[Reference, doc("The Release to run. Change it to promote or roll back.")]
    target_selector: (
        Annotated[_Selector, doc("Which Targets of this namespace. Empty matches all.")] | UnsetType
    ) = UNSET


class ProfileStatus(CommonStatus):
    matched_targets: Annotated[int, doc("How many Targets match.")] | UnsetType = UNSET
    ready_targets: Annotated[int, doc("On how many of them the site is ready.")] | UnsetType = UNSET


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
