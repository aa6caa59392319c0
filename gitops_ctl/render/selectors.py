"""Kubernetes label selectors. Pure."""

from collections.abc import Mapping

from gitops_ctl.model.identity import Object


def selects(selector: Object, labels: Mapping[str, str]) -> bool:
    """Whether the labels meet `matchLabels` and `matchExpressions`. Empty selects all."""
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        _meets(labels, requirement) for requirement in selector.get("matchExpressions", ())
    )


def _meets(labels: Mapping[str, str], requirement: Object) -> bool:
    key, operator = requirement["key"], str(requirement["operator"])
    if operator in ("In", "NotIn"):
        return (labels.get(key) in requirement["values"]) == (operator == "In")
    return (key in labels) == (operator == "Exists")
