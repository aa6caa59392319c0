"""A deletion cannot be approved before the commit that makes it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain

from gitops_ctl.config.settings import Settings
from gitops_ctl.model.builtin import SERVICE
from gitops_ctl.model.deletion import Approvals
from gitops_ctl.model.diagnostics import Diagnostic, Problem
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.nested import dig

_LOAD_BALANCER = GroupKind("", "LoadBalancer")


def load_balancer_of(service: Key) -> Key:
    """The name by which `prune.allow` approves deleting the load balancer of a Service that stays."""
    return _LOAD_BALANCER.key(service.namespace, service.name)


def has_load_balancer(service: Object) -> bool:
    return bool(dig(service, "spec", "type") == _LOAD_BALANCER.kind)


def without_early_approvals(
    settings: Settings, objects: Mapping[Key, Object], *declared: Collection[Key]
) -> tuple[Settings, list[Diagnostic]]:
    if not settings.allow:
        return settings, []
    services = (key for key, obj in objects.items() if key.group_kind == SERVICE and has_load_balancer(obj))
    covered = Approvals(settings.allow).covered(list(chain(*declared, map(load_balancer_of, services))))
    kept, diagnostics = [], []
    for index, entry in enumerate(settings.allow):
        if matches := covered.get(entry):
            example = min(
                matches, key=lambda key: (bool(key.namespace), key.group_kind == _LOAD_BALANCER, key)
            )
            message = f"`{entry}` approves deleting {example}, which is still declared"
            hint = "approve a deletion in the commit that removes the object, or later"
            diagnostics.append(settings.diagnostic(Problem(settings.approval_path(index), message, hint)))
        else:
            kept.append(entry)
    return replace(settings, allow=tuple(kept)) if diagnostics else settings, diagnostics
