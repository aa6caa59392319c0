"""The guards and the knowledge of the commit that a pruning pass is given."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from gitops_ctl.api.kinds import BINDING, KINDS, PROFILE, TARGET
from gitops_ctl.controllers.controller import Controller
from gitops_ctl.controllers.owners import parents, suspension
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.builtin import DEPLOYMENT, NAMESPACE, SERVICE
from gitops_ctl.model.deletion import MASS_DELETION, approver, is_kept, is_namespace, mass_deletion
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import owner_references
from gitops_ctl.prune.guards import crds, namespaces, volumes
from gitops_ctl.prune.guards.guard import Evidence, Guard, Hold
from gitops_ctl.sync.declared import Declared, in_scope
from gitops_ctl.sync.documents import Documents

_GUARDS: tuple[Guard, ...] = (namespaces.guard, crds.guard, volumes.guard)


async def objections(
    obj: Object, evidence: Evidence, controllers: Mapping[GroupKind, Controller]
) -> list[Hold]:
    """What the cluster's state says against deleting the object, whether to prune it or to replace it."""
    controller = controllers.get(Key.of(obj).group_kind)
    holds = []
    for guard in (controller.guard, *_GUARDS) if controller else _GUARDS:
        try:
            holds.append(await guard(obj, evidence))
        except ApiError as error:
            if error.code != 403:
                raise
            holds.append(Hold(f"what depends on it cannot be listed: {error}"))
    return [hold for hold in holds if hold]


class CommitRules:
    def __init__(
        self,
        cache: Cache,
        documents: Documents,
        declared: Declared,
        controllers: Mapping[GroupKind, Controller],
        held_before: Mapping[str, str],
    ) -> None:
        self._cache = cache
        self._documents = documents
        self._declared = declared
        self._controllers = controllers
        self._held_before = held_before
        self._approves = approver(declared.snapshot.settings.allow)
        # A copy: a document that is being tried again is not on the list for that moment.
        self._unrecognised = {scope: key for key, scope in documents.unrecognised.items()}
        # Renaming one of these moves no site, so a site must survive a mistake in it.
        self._invalid_successors = {
            key.collection: key
            for key in declared.snapshot.faulty
            if key.group_kind in (BINDING, PROFILE, TARGET) and not cache.get(key)
        }

    def is_superseded(self) -> bool:
        return self._documents.declared is not self._declared or self._declared.is_outdated

    def is_approved(self, key: Key) -> bool:
        return self._approves(key)

    def protection(self, obj: Object) -> str | None:
        """Why the object has to stay, whatever is approved."""
        key = Key.of(obj)
        if self._declared.wants(key):
            return "it is still declared"
        if reason := suspension(self._cache, obj):
            return f"it is suspended: {reason}"
        return self._doubt(key)

    def _doubt(self, key: Key) -> str | None:
        """Why the commit may mean to declare the object after all."""
        if self._declared.is_unreadable(key):
            return "a file that may declare it cannot be read"
        for scope, other in self._unrecognised.items():
            if in_scope(key, scope):
                return f"the cluster does not recognise {other}, which may be meant for it"
        if successor := self._invalid_successors.get(key.collection):
            return f"{successor} may be its successor, and is invalid"
        return None

    def too_much(self, candidates: Sequence[Key], protected: Sequence[Key]) -> dict[Key, Hold]:
        still = f"{MASS_DELETION} what was held as too much at once"
        # A protected object goes on saying so, or a broken file in between would clear the hold.
        holds = {key: Hold(still) for key in protected if str(key) in self._was_too_much}
        counted = [key for key in candidates if self.takes_namespace(key) or not is_namespace(key)]
        if not counted:
            return holds
        # What is orphaned, suspended or on its way out must not make the rest look like less than everything.
        staying = [key for key in self._documents.owned if self._declared.wants(key) or self._doubt(key)]
        reason = mass_deletion(counted, len(counted) + len(staying))
        if reason or not self._was_too_much.isdisjoint(map(str, counted)):
            holds |= {key: Hold(reason or still) for key in counted if not self.is_approved(key)}
        return holds

    @cached_property
    def _was_too_much(self) -> set[str]:
        """Neither approving a part nor adding objects lets the rest go. A revert has it measured anew."""
        held = {name for name, reason in self._held_before.items() if MASS_DELETION in reason}
        is_reverted = held and any(
            str(key) in held and self._declared.wants(key) for key in self._documents.owned
        )
        return set() if is_reverted else held

    def takes_namespace(self, key: Key) -> bool:
        """A team does not, if its Namespace is now declared by itself."""
        return is_namespace(key) and not self._declared.wants(NAMESPACE.key("", key.name))

    def parents(self, obj: Object) -> list[Key]:
        return parents(obj)

    def is_spec(self, key: Key) -> bool:
        return key.group_kind in KINDS

    def specs_in(self, namespace: str) -> list[Object]:
        return [obj for key in self._specs.get(namespace, ()) if (obj := self._cache.get(key))]

    @cached_property
    def _specs(self) -> dict[str, list[Key]]:
        by_namespace = defaultdict(list)
        for key in (key for kind in KINDS for key in self._cache.of(kind)):
            by_namespace[key.namespace].append(key)
        return by_namespace

    async def objections(self, obj: Object, evidence: Evidence) -> list[Hold]:
        """Against deleting the object, or any of the children that its finalizer would delete."""
        dependents = list(self._dependents(obj, evidence))
        if veto := evidence.veto(dependents):
            return [veto]
        holds = list(self._serving(obj))
        for each in (obj, *dependents):
            key = Key.of(each)
            if key.group_kind == NAMESPACE and (inside := self._declared.namespaces.get(key.name)):
                return [Hold(f"{inside} would go with it, and it is still declared", approvable=False)]
            # An owned object of a built-in kind is judged through its owner.
            if each is obj or not owner_references(each) or self.is_spec(key):
                holds += await objections(each, evidence, self._controllers)
        return holds

    def _serving(self, obj: Object) -> Iterator[Hold]:
        """A workload that a Website replaces stays until the Service has turned to the Website's pods."""
        key = Key.of(obj)
        if key.group == DEPLOYMENT.group and "template" in obj.get("spec", ()):
            labels = obj["spec"]["template"].get("metadata", {}).get("labels", {})
            for service, selector in self._moving_services.get(key.namespace, {}).items():
                if selector and selector.items() <= labels.items():
                    yield Hold(f"{service} still sends traffic to its pods", approvable=False, temporary=True)

    @cached_property
    def _moving_services(self) -> dict[str, dict[Key, dict[str, str]]]:
        """By namespace, the selector of each Service that a Website has yet to take over."""
        found: dict[str, dict[Key, dict[str, str]]] = defaultdict(dict)
        for key, service in self._cache.of(SERVICE).items():
            if key in self._declared.snapshot.produced and not owner_references(service):
                found[key.namespace][key] = service["spec"].get("selector", {})
        return found

    def _dependents(self, obj: Object, evidence: Evidence) -> Iterator[Object]:
        if controller := self._controllers.get(Key.of(obj).group_kind):
            for child in controller.dependents(obj, evidence.is_going):
                if not is_kept(child):
                    yield child
                    yield from self._dependents(child, evidence)

    def stamp(self, obj: Object) -> str | None:
        key = Key.of(obj)
        controller = self._controllers.get(key.group_kind)
        return controller.approval(obj) if controller and self.is_approved(key) else None
