"""The list of controllers, and what they need to see of the cluster."""

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.controllers.controller import Controller
from gitops_ctl.controllers.releases.profile import Profiles
from gitops_ctl.controllers.releases.release import Releases
from gitops_ctl.controllers.releases.release_binding import ReleaseBindings
from gitops_ctl.controllers.releases.target import Targets
from gitops_ctl.controllers.team_namespace import TeamNamespaces
from gitops_ctl.controllers.website import Websites
from gitops_ctl.kube.informer import Selector
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import AUTOSCALER, CRD, NAMESPACE
from gitops_ctl.model.identity import GroupKind

CONTROLLERS: tuple[type[Controller], ...] = (
    TeamNamespaces,
    Websites,
    Releases,
    Targets,
    ReleaseBindings,
    Profiles,
)

CHILD_KINDS = tuple(dict.fromkeys(kind for controller in CONTROLLERS for kind in controller.child_kinds))

SEEN_WHOLE = frozenset([*KINDS, NAMESPACE, AUTOSCALER])
"""Kinds of which every object matters, whoever made it."""

OUR_CRDS = Selector(CRD, well_known.MANAGED_BY, well_known.TOOL)
BUILT_IN_SELECTORS = (
    Selector(NAMESPACE),
    Selector(AUTOSCALER),
    OUR_CRDS,
    *(
        Selector(kind, well_known.MANAGED_BY, well_known.TOOL)
        for kind in CHILD_KINDS
        if kind not in SEEN_WHOLE
    ),
)


def declared_selector(kind: GroupKind) -> Selector:
    """Where the objects of this kind that came from Git are found."""
    return Selector(kind) if kind in SEEN_WHOLE else Selector(kind, well_known.SYNC)
