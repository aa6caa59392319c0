"""What the status of every kind has."""

from typing import Annotated, Literal

from msgspec import UNSET, UnsetType

from gitops_ctl.api.definition import Fields, doc


class Condition(Fields):
    type: Annotated[str, doc("What the condition is about.")]
    status: Annotated[Literal["True", "False", "Unknown"], doc("Whether it holds.")]
    reason: Annotated[str, doc("Why, as one word for programs.")] | UnsetType = UNSET
    message: Annotated[str, doc("Why, for people.")] | UnsetType = UNSET
    last_transition_time: Annotated[str, doc("When `status` last changed.")] | UnsetType = UNSET
    observed_generation: Annotated[int, doc("The generation it was judged on.")] | UnsetType = UNSET


class CommonStatus(Fields):
    observed_generation: Annotated[int, doc("The generation that this status describes.")] | UnsetType = UNSET
    conditions: Annotated[list[Condition], doc("Standard conditions, always with `Ready`.")] | UnsetType = (
        UNSET
    )
