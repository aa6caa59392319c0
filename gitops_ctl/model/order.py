"""The order of work: what others depend on is applied first, and pruned last."""

from enum import IntEnum, auto

DEPENDENCY_NOT_READY = "DependencyNotReady"  # the reason of a wait that `sync --once` stays for


class Stage(IntEnum):
    DEFINITIONS = 0
    NAMESPACES = auto()
    RULES = auto()  # what admission and pods read: accounts, roles, quotas, configuration, storage
    GRANTS = auto()  # a binding is checked against its role
    WORKLOADS = auto()
    PROFILES = auto()
    BINDINGS = auto()
    SITES = auto()
    NEW_DEPLOYMENTS = auto()  # of new sites, once all their Services exist
    WEBHOOKS = auto()  # after the workloads that serve them, which they could otherwise block
    ROLL_UP = auto()  # statuses that sum up other objects
    RETRY = auto()
    PRUNE = auto()
    REPORT = auto()
