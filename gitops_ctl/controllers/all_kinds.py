"""Each kind's controller, and what the controllers need to see of the cluster."""

from inspect import isabstract
from pkgutil import resolve_name

from gitops_ctl.api.kind import SpecKind
from gitops_ctl.api.kinds import KINDS, SPEC_KINDS
from gitops_ctl.controllers.children import child_selector
from gitops_ctl.controllers.controller import Controller
from gitops_ctl.kube.informer import Selector
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import (
    AUTOSCALER,
    CRD,
    DEPLOYMENT,
    NAMESPACE,
    RESOURCE_QUOTA,
    ROLE_BINDING,
    SERVICE,
)
from gitops_ctl.model.identity import GroupKind


def controller_of(kind: SpecKind) -> type[Controller]:
    controller = resolve_name(kind.controller)
    if not issubclass(controller, Controller) or isabstract(controller) or controller.kind is not kind:
        raise TypeError(f"{kind.controller} is not a complete Controller of {kind.kind}")
    found: type[Controller] = controller
    return found


CONTROLLERS = tuple(map(controller_of, SPEC_KINDS.values()))

CHILD_KINDS = tuple(
    dict.fromkeys(each for kind in SPEC_KINDS.values() for each in kind.child_kinds if each not in SPEC_KINDS)
)
"""The kinds of all children that are not specs themselves."""

SEEN_WHOLE = frozenset([*KINDS, NAMESPACE, AUTOSCALER])
"""Kinds of which every object matters, whoever made it."""

OUR_CRDS = Selector(CRD, well_known.MANAGED_BY, well_known.TOOL)
CHILD_SELECTORS = tuple(map(child_selector, CHILD_KINDS))
BUILT_IN_SELECTORS = (
    OUR_CRDS,
    *map(child_selector, (NAMESPACE, AUTOSCALER, RESOURCE_QUOTA, ROLE_BINDING, DEPLOYMENT, SERVICE)),
)
"""What a sync cannot start without. The controllers track the other children where the cluster lets them."""


def declared_selector(kind: GroupKind) -> Selector:
    """Where the objects of this kind that came from Git are found."""
    return Selector(kind) if kind in SEEN_WHOLE else Selector(kind, well_known.SYNC)
