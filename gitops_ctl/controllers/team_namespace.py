"""A TeamNamespace keeps a Namespace, its quota and its access. Deleting it never deletes others' data."""

from collections.abc import Callable
from functools import cached_property

from gitops_ctl.api.team_namespace import KIND
from gitops_ctl.apply.ownership import sync_of
from gitops_ctl.controllers.controller import Controller, all_of
from gitops_ctl.controllers.owners import parents
from gitops_ctl.controllers.status import StatusBuilder
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.deletion import is_kept, why_kept
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating, uid
from gitops_ctl.prune.guards.namespaces import NamespaceGuard
from gitops_ctl.prune.impact import Fates
from gitops_ctl.render import team_namespace

_ALWAYS = 3  # the children that every team has: its Namespace, its quota and its group's RoleBinding


class TeamNamespaces(Controller):
    kind = KIND

    async def converge(self, obj: Object, status: StatusBuilder) -> None:
        namespace, *rest = team_namespace.children(obj)
        # With an owner reference, a reinstalled CRD or a cleared finalizer would wipe the team's data.
        children = [self.wanted(namespace), *(self.wanted(child, obj) for child in rest)]
        claim, wanted = self.claim(obj), set(map(Key.of, children))
        surplus = [child for child in self.children_of(obj) if Key.of(child) not in wanted]
        try:
            await self.apply(obj, children[:_ALWAYS], claim)
            await all_of(self.apply_optional(obj, child, claim) for child in children[_ALWAYS:])
        finally:
            await self.delete_surplus(obj, surplus)  # a role is taken away whatever else fails
        if wanted.issubset(map(Key.of, self.children_of(obj))):
            status.set(
                "Ready", True, "Provisioned", "the namespace, its quota and its role binding are in place"
            )
        else:
            status.set("Ready", False, "Incomplete", "a child is missing")

    def complete(self, obj: Object, status: StatusBuilder) -> None:
        status.fields["ready"] = status.holds("Ready")

    async def finalize(self, obj: Object, status: StatusBuilder) -> None:
        namespace = self._namespace(obj)
        if namespace and not is_terminating(namespace):
            if why := await self._why_kept(obj, namespace):
                await self.orphan_children(obj, f"{Key.of(obj)} is deleted, but its namespace stays: {why}")
                return
            await self.delete_children(obj, [namespace])  # first, so that a refusal leaves the quota in place
        await super().finalize(obj, status)

    @cached_property
    def _guard(self) -> NamespaceGuard:
        return NamespaceGuard(self.writer, self.context.step_aside)

    async def _why_kept(self, team: Object, namespace: Object) -> str | None:
        if why := why_kept(team) or why_kept(namespace):
            return why
        # A sync prunes a team after all that it had in the namespace, so what is left of that is declared.
        sync = sync_of(team)
        fates = Fates(
            is_going=lambda obj: Key.of(team) in parents(obj),
            protection=lambda obj: "it is still declared" if sync and sync_of(obj) == sync else None,
        )
        hold = await self._guard.verdict(namespace, fates)
        is_approved = well_known.annotation(team, well_known.APPROVED) == uid(namespace)
        return hold.reason if hold and not (hold.approvable and is_approved) else None

    def dependents(self, obj: Object, is_going: Callable[[Object], bool]) -> list[Object]:
        namespace = self._namespace(obj)
        return [] if namespace and is_kept(namespace) else self.children_of(obj)

    def approval(self, obj: Object) -> str | None:
        namespace = self._namespace(obj)
        return uid(namespace) if namespace else None

    def _namespace(self, team: Object) -> Object | None:
        return next(
            (child for child in self.children_of(team) if Key.of(child).group_kind == NAMESPACE), None
        )
