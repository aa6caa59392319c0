"""Release: one version of a site."""

from typing import Annotated

from msgspec import UNSET, UnsetType

from gitops_ctl.api.definition import Fields, doc
from gitops_ctl.api.kind import Column, SpecKind, condition_column
from gitops_ctl.api.names import ServiceName
from gitops_ctl.api.status import CommonStatus
from gitops_ctl.api.website import WebsiteSpec
from gitops_ctl.model.order import Stage

GROUP = "solar.opendefense.cloud"


class ReleaseSpec(Fields):
    unique_name: Annotated[ServiceName, doc("The Website's name, shared by all its versions.")]
    template: Annotated[WebsiteSpec, doc("The Website's spec.")]


class ReleaseStatus(CommonStatus):
    holders: Annotated[list[str], doc("What refers to it, as `Kind/name`.")] | UnsetType = UNSET


KIND = SpecKind(
    group=GROUP,
    kind="Release",
    plural="releases",
    description="One version of a site. It runs where it is bound, and stays while anything refers to it.",
    spec=ReleaseSpec,
    status=ReleaseStatus,
    columns=(Column("Site", ".spec.uniqueName"), Column("Image", ".spec.template.image"), condition_column()),
    finalizer=f"{GROUP}/release-ref",
    child_kinds=(),
    renderer="gitops_ctl.render.release:RENDERER",
    controller="gitops_ctl.controllers.releases.release:Releases",
    apply_stage=Stage.RULES,
    reconcile_stage=Stage.ROLL_UP,  # bindings and Profiles add its finalizer themselves, before they use it
)
