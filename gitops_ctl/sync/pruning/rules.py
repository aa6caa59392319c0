"""The live cluster as the pruning policy sees it: the cache, the controllers and the guards."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from gitops_ctl.api.kinds import KINDS, WEBSITE
from gitops_ctl.apply.health import Health, health
from gitops_ctl.apply.writer import Writer
from gitops_ctl.controllers.controller import Controller
from gitops_ctl.controllers.owners import parents, suspension
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import CRD, DEPLOYMENT, NAMESPACE, SERVICE
from gitops_ctl.model.deletion import HoldCode
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import owner_references
from gitops_ctl.model.nested import dig
from gitops_ctl.prune import impact as policy
from gitops_ctl.prune.guards import crds, namespaces, passwords, pods, volumes
from gitops_ctl.prune.guards.guard import Evidence
from gitops_ctl.prune.holds import Hold
from gitops_ctl.prune.impact import Impact
from gitops_ctl.prune.intent import Intent

_CONTAINERS = {NAMESPACE: namespaces.impact, CRD: crds.impact}


async def objections(
    obj: Object, evidence: Evidence, controllers: Mapping[GroupKind, Controller]
) -> list[Hold]:
    """The holds on deleting one object outside a pruning pass, as when it is to be replaced."""
    return policy.objections(await _gather(obj, evidence, controllers), evidence.fates)


async def _gather(obj: Object, evidence: Evidence, controllers: Mapping[GroupKind, Controller]) -> Impact:
    kind, impact = Key.of(obj).group_kind, Impact(obj)
    try:
        impact = impact._replace(pods=await pods.users(obj, evidence))
        if kind in _CONTAINERS:
            impact = await _CONTAINERS[kind](obj, evidence)
        if kind in controllers and (hold := await controllers[kind].guard(obj, evidence)):
            impact = impact.with_holds(hold)
        impact = impact.with_holds(*await passwords.holds(obj, evidence))
        return impact._replace(owned=[*impact.owned, *await volumes.owned_by(obj, evidence)])
    except ApiError as error:
        if error.code != 403:
            raise
        reason = f"what depends on it cannot be listed: {error}"
        return impact.with_holds(Hold(reason, code=HoldCode.CANNOT_INSPECT))


class LiveCluster:
    """A `Plan`'s `Cluster` and a `Pruning`'s `Inspector`, for one pass."""

    def __init__(
        self,
        writer: Writer,
        controllers: Mapping[GroupKind, Controller],
        intent: Intent,
        is_superseded: Callable[[], bool],
    ) -> None:
        self.is_forecast = writer.has_happened(False)
        self._cache = writer.cache
        self._controllers = controllers
        self._intent = intent
        self._is_superseded = is_superseded

    def is_superseded(self) -> bool:
        return self._is_superseded()

    def get(self, key: Key) -> Object | None:
        return self._cache.get(key)

    def app_of(self, obj: Object) -> str:
        return well_known.annotation(obj, well_known.APP) or ""

    def suspension(self, obj: Object) -> str | None:
        return suspension(self._cache, obj)

    def health(self, key: Key) -> Health:
        """A Website is judged by its pods alone: its Ingress may be refused until the old site has gone."""
        is_site = key.group_kind == WEBSITE
        obj = (is_site and self._cache.get(DEPLOYMENT.key(key.namespace, key.name))) or self._cache.get(key)
        return health(obj) if obj else Health(False, stalled=key in self._intent.snapshot.faulty)

    def created_at(self, key: Key) -> str:
        return str(dig(self._cache.get(key), "metadata", "creationTimestamp") or "~")

    def parents(self, obj: Object) -> list[Key]:
        return parents(obj)

    def children(self, obj: Object, is_going: Callable[[Object], bool]) -> list[Object]:
        controller = self._controllers.get(Key.of(obj).group_kind)
        return controller.dependents(obj, is_going) if controller else []

    def specs_in(self, namespace: str) -> list[Object]:
        return [obj for key in self._specs.get(namespace, ()) if (obj := self._cache.get(key))]

    @cached_property
    def _specs(self) -> dict[str, list[Key]]:
        by_namespace = defaultdict(list)
        for key in (key for kind in KINDS for key in self._cache.of(kind)):
            by_namespace[key.namespace].append(key)
        return by_namespace

    async def impact(self, obj: Object, evidence: Evidence) -> Impact:
        return (await _gather(obj, evidence, self._controllers)).with_holds(*self._serving(obj))

    def approval_mark(self, obj: Object) -> str | None:
        controller = self._controllers.get(Key.of(obj).group_kind)
        return controller.approval(obj) if controller else None

    def _serving(self, obj: Object) -> Iterator[Hold]:
        """A workload that a Website replaces stays until the Service has turned to the Website's pods."""
        key = Key.of(obj)
        if key.group == DEPLOYMENT.group and "template" in obj.get("spec", ()):
            labels = obj["spec"]["template"].get("metadata", {}).get("labels", {})
            for service, selector in self._moving_services.get(key.namespace, {}).items():
                if selector and selector.items() <= labels.items():
                    reason = f"{service} still sends traffic to its pods"
                    yield Hold(reason, approvable=False, temporary=True, code=HoldCode.SUCCESSOR_NOT_READY)

    @cached_property
    def _moving_services(self) -> dict[str, dict[Key, dict[str, str]]]:
        """By namespace, the selector of each Service that a Website has yet to take over."""
        found: dict[str, dict[Key, dict[str, str]]] = defaultdict(dict)
        for key, service in self._cache.of(SERVICE).items():
            if key in self._intent.snapshot.produced and not owner_references(service):
                found[key.namespace][key] = service["spec"].get("selector", {})
        return found
