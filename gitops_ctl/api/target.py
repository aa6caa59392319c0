"""Target: where Releases run, and what differs there."""

from typing import TYPE_CHECKING, Annotated

from msgspec import UNSET, Meta, UnsetType

from gitops_ctl.api.definition import Fields, all_optional, doc, form
from gitops_ctl.api.kind import Column, SpecKind, condition_column
from gitops_ctl.api.names import NamespaceName
from gitops_ctl.api.patch import Patch
from gitops_ctl.api.release import GROUP
from gitops_ctl.api.status import CommonStatus
from gitops_ctl.api.website import WebsiteFields
from gitops_ctl.model.order import Stage

_Suffix = Annotated[
    str,
    Meta(max_length=62),
    form(
        "([-a-z0-9]*[a-z0-9])?", "lower-case letters, digits and `-`, not ending in `-`", "write it like -eu"
    ),
]
if TYPE_CHECKING:
    _Overrides = WebsiteFields
else:
    _Overrides = all_optional(WebsiteFields)


class TargetSpec(Fields):
    namespace: (
        Annotated[NamespaceName, doc("Where its sites run. Default: its own. Another must invite it.")]
        | UnsetType
    ) = UNSET
    name_suffix: (
        Annotated[_Suffix, doc("Added to each site's name, for Targets that share a namespace.")] | UnsetType
    ) = UNSET
    overrides: (
        Annotated[
            _Overrides,
            doc(
                "Merged into a Release's template, before `patch`: mappings by key, `env` by name. "
                "Other lists are replaced."
            ),
        ]
        | UnsetType
    ) = UNSET
    patch: (
        Annotated[Patch, doc("Operations on a Release's template, with paths such as `/replicas`.")]
        | UnsetType
    ) = UNSET


class TargetStatus(CommonStatus):
    namespace: Annotated[str, doc("Where its sites run.")] | UnsetType = UNSET


KIND = SpecKind(
    group=GROUP,
    kind="Target",
    plural="targets",
    description="A place to run Releases. Profiles select it by its labels.",
    spec=TargetSpec,
    status=TargetStatus,
    columns=(Column("Destination", ".status.namespace"), condition_column()),
    child_kinds=(),
    renderer="gitops_ctl.render.target:RENDERER",
    controller="gitops_ctl.controllers.releases.target:Targets",
    apply_stage=Stage.RULES,
    reconcile_stage=Stage.ROLL_UP,
)
