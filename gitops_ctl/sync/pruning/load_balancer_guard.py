"""Finds the live load balancers that a commit would take away, and asks the pruning policy about them."""

from collections import defaultdict
from functools import cached_property

from gitops_ctl.apply import ownership
from gitops_ctl.apply.writer import Writer
from gitops_ctl.load.approvals import has_load_balancer
from gitops_ctl.model.builtin import SERVICE
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.nested import dig
from gitops_ctl.prune.holds import Hold
from gitops_ctl.prune.intent import Intent
from gitops_ctl.prune.load_balancers import DroppedLoadBalancers, is_dropped
from gitops_ctl.prune.updates import HeldUpdates


class LoadBalancerGuard:
    """For one commit. `services` are the LoadBalancer Services that the cache had before it."""

    def __init__(self, writer: Writer, manager: str, intent: Intent, services: list[Object]) -> None:
        self._writer = writer
        self._manager = manager
        self._intent = intent
        self._dropped: dict[Key, set[Key]] = defaultdict(set)  # the Services, by a document behind them
        self._to_adopt: dict[Key, Object | None] = {}
        for service in services:
            self._note(service)

    async def look_before_adopting(self, document: Key) -> None:
        """The cache lacks a Service that is not ours yet, and adoption removes a type that Git lacks."""
        for key in [document] if document.group_kind == SERVICE else self._made_by.get(document, ()):
            if not self._writer.cache.get(key):
                service = self._to_adopt[key] = await self._writer.fetch(key)
                if service and has_load_balancer(service):
                    self._note(service)

    def hold_on(self, document: Key) -> Hold | None:
        services = self._dropped.get(document)
        return self._held_for(services).documents.get(document) if services else None

    def held(self) -> HeldUpdates:
        return self._held_for(set().union(*self._dropped.values()))

    def _held_for(self, services: set[Key]) -> HeldUpdates:
        held = HeldUpdates()
        for key in sorted(services):
            service = self._writer.cache.get(key) or self._to_adopt.get(key)
            if service and not self._is_drift(service):
                held = held | self._policy.held(service)
        return held

    def _note(self, service: Object) -> None:
        key = Key.of(service)
        if is_dropped(key, self._intent.snapshot, is_child=ownership.is_child(service)):
            for document in self._policy.documents(key):
                self._dropped[document].add(key)

    def _is_drift(self, service: Object) -> bool:
        """Whether someone else has made our Service a LoadBalancer, which is undone without approval."""
        applied = (ownership.applied_by(service, manager) for manager in (self._manager, ownership.CHILDREN))
        ours = [fields for fields in applied if fields is not None]
        return bool(ours) and all(dig(fields, "f:spec", "f:type") is None for fields in ours)

    @cached_property
    def _policy(self) -> DroppedLoadBalancers:
        return DroppedLoadBalancers(self._intent, self._writer.cache.get)

    @cached_property
    def _made_by(self) -> dict[Key, list[Key]]:
        by_spec = defaultdict(list)
        for key, specs in self._intent.snapshot.produced.items():
            for spec in specs if key.group_kind == SERVICE else ():
                by_spec[spec].append(key)
        return by_spec
