"""Suspension: an order to leave an object alone. RBAC on its namespace decides who may give it."""

from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from gitops_ctl.api.definition import Fields, doc
from gitops_ctl.api.kind import Column, RecordKind
from gitops_ctl.model import well_known

LONGEST_REASON = 500


class SuspensionSpec(Fields):
    reason: Annotated[str, doc("Why, for whoever finds it suspended."), Meta(max_length=LONGEST_REASON)]
    object: (
        Annotated[
            str, doc("Kind.group/namespace/name. Absent for all of a team's objects."), Meta(max_length=500)
        ]
        | UnsetType
    ) = UNSET


KIND = RecordKind(
    group=well_known.GROUP,
    kind="Suspension",
    plural="suspensions",
    description="Written by `gitops-ctl suspend`, which derives its name from the object's.",
    spec=SuspensionSpec,
    status=None,
    columns=(Column("Object", ".spec.object"), Column("Reason", ".spec.reason")),
)
