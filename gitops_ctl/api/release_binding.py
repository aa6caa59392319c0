"""ReleaseBinding: run this Release on that Target."""

from typing import Annotated

from msgspec import UNSET, UnsetType

from gitops_ctl.api import website
from gitops_ctl.api.definition import Fields, doc
from gitops_ctl.api.kind import Column, SpecKind, condition_column
from gitops_ctl.api.names import Reference
from gitops_ctl.api.release import GROUP
from gitops_ctl.api.status import CommonStatus
from gitops_ctl.model.order import Stage


class ReleaseBindingSpec(Fields):
    release_ref: Annotated[Reference, doc("The Release to run. Change it to promote or roll back.")]
    target_ref: Annotated[Reference, doc("The Target to run it on.")]
    release_digest: (
        Annotated[
            str, doc("Set by a Profile with `rollout`. An edit to the Release waits until this matches it.")
        ]
        | UnsetType
    ) = UNSET


class ReleaseBindingStatus(CommonStatus):
    website: Annotated[str, doc("The Website it yields, as `namespace/name`.")] | UnsetType = UNSET
    ready_replicas: Annotated[int, doc("How many of that site's pods are ready.")] | UnsetType = UNSET
    ready_since: (
        Annotated[str, doc("With `releaseDigest`: since when the site is ready on that Release.")] | UnsetType
    ) = UNSET


KIND = SpecKind(
    group=GROUP,
    kind="ReleaseBinding",
    plural="releasebindings",
    description="Runs a Release on a Target, as a Website. Bindings that agree share that Website.",
    spec=ReleaseBindingSpec,
    status=ReleaseBindingStatus,
    columns=(
        Column("Release", ".spec.releaseRef.name"),
        Column("Target", ".spec.targetRef.name"),
        Column("Website", ".status.website"),
        condition_column(),
    ),
    finalizer=f"{GROUP}/releasebinding-finalizer",
    child_kinds=(website.KIND.group_kind,),
    renderer="gitops_ctl.render.release_binding:RENDERER",
    controller="gitops_ctl.controllers.releases.release_binding:ReleaseBindings",
    apply_stage=Stage.WORKLOADS,
    reconcile_stage=Stage.BINDINGS,
)
