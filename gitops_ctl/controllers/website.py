"""A Website keeps its children, follows their rollout, and waits for its clean-up hook."""

from collections.abc import Iterable, Iterator

from gitops_ctl.api.website import KIND
from gitops_ctl.apply import ownership
from gitops_ctl.apply.health import Health, health, is_running
from gitops_ctl.apply.plan import Claim, is_current
from gitops_ctl.controllers.context import ControllerContext
from gitops_ctl.controllers.controller import Controller, Wake, all_of
from gitops_ctl.controllers.migrations import MIGRATION_FAILED, Migrations, succeeded
from gitops_ctl.controllers.owners import cleanup_sync, parents, suspension
from gitops_ctl.controllers.pods import PodCauses
from gitops_ctl.controllers.port_name import with_kept_port_name
from gitops_ctl.controllers.routes import ROUTE_KINDS, Routes
from gitops_ctl.controllers.status import StatusBuilder
from gitops_ctl.kube.cache import Cache, Index
from gitops_ctl.kube.informer import Selector
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import AUTOSCALER, CONFIG_MAP, DEPLOYMENT, JOB, NAMESPACE, SECRET, SERVICE
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating, uid
from gitops_ctl.model.order import DEPENDENCY_NOT_READY, Stage
from gitops_ctl.render import pod, website
from gitops_ctl.runtime.errors import Failure, ReconcileError, Retry, Waiting

CLEANUP_PENDING, CLEANUP_FAILED = "CleanupPending", "CleanupFailed"
_CORE = (DEPLOYMENT, SERVICE)  # applied together, or not at all
_NOT_APPLIED = Health(False, "the present spec has not been applied")


class Websites(Controller):
    kind = KIND

    def __init__(self, context: ControllerContext) -> None:
        super().__init__(context)
        self._readers: dict[Key, list[Key]] = {}
        self._in_namespace = Index(self.cache, KIND.group_kind, lambda site: [site["metadata"]["namespace"]])
        self._jobs = Index(self.cache, JOB, parents)
        self._causes = PodCauses(context.writer.client, context.wake_later)
        self._routes = Routes(context.writer)
        self._migrations = Migrations(self, self._causes)

    def wakes(self, key: Key, old: Object | None, new: Object | None) -> Iterator[Wake]:
        yield from super().wakes(key, old, new)
        if key.group_kind in (CONFIG_MAP, SECRET) and _content(old) != _content(new):
            sites = self._in_namespace.keys(key.namespace)
            yield from ((site, self.stage) for site in sites if key in self._readers.get(site, ()))
        elif key.group_kind == AUTOSCALER and old and (new is None or old["spec"] != new["spec"]):
            yield KIND.group_kind.key(key.namespace, old["spec"]["scaleTargetRef"]["name"]), self.stage
        elif key.group_kind == NAMESPACE and new and is_terminating(new):
            yield from ((site, self.stage) for site in self._in_namespace.keys(key.name))
        elif key.group_kind == KIND.group_kind and old and new is None:
            self._readers.pop(key, None)
            self._migrations.forget(key)
            self._causes.forget(key)

    def possible_children(self, key: Key) -> list[Key]:
        return [*super().possible_children(key), *self._jobs.keys(key)]

    async def converge(self, obj: Object, status: StatusBuilder) -> None:
        children = {Key.of(child): self.wanted(child, obj) for child in await self._render(obj)}
        if "status" not in obj and await self._create_service_first(obj, children):
            self.context.requeue(Key.of(obj), Stage.NEW_DEPLOYMENTS)
            return
        deployment = next(iter(children.values()))
        self._note_migrations(obj, status)
        try:
            wait = await self._apply_children(obj, children, status)
        finally:
            self._migrations.note_applied(obj, children)
            live = self.cache.get(Key.of(deployment))
            rollout = health(live) if live and is_current(deployment, live) else _NOT_APPLIED
            status.set("Available", *_condition(rollout))
        if live is None or self.writer.has_happened(rollout.ready) or rollout is _NOT_APPLIED:
            self._causes.forget(Key.of(obj))
        elif cause := await self._causes.of(obj, live, at_once=rollout.stalled):
            rollout = rollout._replace(message=f"{rollout.message}: {cause}")
            status.set("Available", *_condition(rollout))
        state = self._with_optional_children(rollout, children) if rollout.ready else rollout
        if wait:
            message = f"{wait}: {state.message}"
            raise Failure("Stalled", message, Retry.NEVER) if state.stalled else Waiting(wait.reason, message)
        ready, reason, message = _condition(state)
        status.set("Ready", ready, "Stalled" if state.stalled else reason, message)

    async def _create_service_first(self, site: Object, children: dict[Key, Object]) -> bool:
        """Whether it created a new site's Service, and left the Deployment for later.

        The server allocates addresses one at a time, and slowly while Deployments keep its controllers busy.
        """
        core = [key for key in children if key.group_kind in _CORE]
        if len(core) < len(_CORE) or any(map(self.cache.get, core)) or "migrate" in site["spec"]:
            return False
        if (claim := self.claim(site)).adopt:
            return False
        deployment, service = core
        await self.apply(site, [children[service], children[deployment]], claim, only_check=[deployment])
        return self.cache.get(service) is not None

    async def _apply_children(
        self, site: Object, children: dict[Key, Object], status: StatusBuilder
    ) -> Waiting | None:
        """Returns what is put off until the site is ready, if anything is."""
        claim = self.claim(site)
        core = [child for key, child in children.items() if key.group_kind in _CORE]
        optional = [
            child for key, child in children.items() if key.group_kind not in (*_CORE, JOB, *ROUTE_KINDS)
        ]
        route = next((child for key, child in children.items() if key.group_kind in ROUTE_KINDS), None)
        job = next((child for key, child in children.items() if key.group_kind == JOB), None)
        if job and job["metadata"]["name"] not in status.fields.get("migrations", ()):
            await self._migrate(site, job, core, claim, status)
        surplus = {
            key: child
            for child in self.children_of(site)
            if (key := Key.of(child)) not in children and not (key.group_kind == JOB and is_running(child))
        }
        # A Deployment's `replicas` is left alone for as long as an autoscaler points at it.
        await self.delete_surplus(
            site, (surplus.pop(key) for key in list(surplus) if key.group_kind == AUTOSCALER)
        )
        deployment, *services = core
        if services and await self._would_lose_its_pods(services[0], deployment, claim.adopt):
            await self.apply(site, core, claim, only_check=[Key.of(services[0])])
            return Waiting("Progressing", "the existing Service is taken over once the new pods are ready")
        await self.apply(site, core, claim)
        if optional:
            await all_of(self.apply_optional(site, child, claim) for child in optional)
        former_routes = [surplus.pop(key) for key in list(surplus) if key.group_kind in ROUTE_KINDS and route]
        await self.delete_surplus(site, surplus.values())
        return await self._apply_route(site, route, former_routes, claim) if route else None

    async def _apply_route(
        self, site: Object, route: Object, former: list[Object], claim: Claim
    ) -> Waiting | None:
        """A host moves to the site once it has pods. A former route is deleted once the new one works."""
        key = Key.of(route)
        deployment = self.cache.get(DEPLOYMENT.key(key.namespace, key.name)) or {}
        has_pods = deployment.get("status", {}).get("readyReplicas") or site["spec"].get("replicas") == 0
        if not self.writer.has_happened(has_pods) and await self._routes.would_divert(route, claim.adopt):
            return Waiting(DEPENDENCY_NOT_READY, f"{key} takes its host over once the pods are ready")
        await self.apply_optional(site, route, claim)
        live = self.cache.get(key)
        if former and not self.writer.has_happened(live and health(live).ready):
            return Waiting(DEPENDENCY_NOT_READY, f"{Key.of(former[0])} stays until the new route works")
        await self.delete_surplus(site, former)
        return None

    async def _migrate(
        self, site: Object, job: Object, core: list[Object], claim: Claim, status: StatusBuilder
    ) -> None:
        """Raises until the Job has succeeded. It does not start while the Deployment could not follow it."""
        if reason := suspension(self.cache, site):
            raise Waiting("Suspended", f"the migration does not run while the site is suspended: {reason}")
        self.check_not_suspended(site, core)
        try:
            await self._migrations.run(site, job, self._jobs[Key.of(site)], core, claim)
        except ReconcileError as error:
            if error.reason == MIGRATION_FAILED:
                status.set("Stalled", True, error.reason, str(error))
            await self._migrations.repair_drift(site, claim)
            raise

    def _note_migrations(self, site: Object, status: StatusBuilder) -> None:
        if "migrations" not in status.fields and (names := succeeded(site, self._jobs[Key.of(site)])):
            status.fields["migrations"] = names

    def _with_optional_children(self, rollout: Health, children: Iterable[Key]) -> Health:
        """The health of a site whose pods are ready: that of its first unready child, if it has one."""
        for key in children:
            if key.group_kind not in (*_CORE, JOB):
                live = self.cache.get(key)
                if not (state := health(live) if live else _NOT_APPLIED).ready:
                    return state._replace(message=f"{key}: {state.message}")
        return rollout

    def complete(self, obj: Object, status: StatusBuilder) -> None:
        self._note_migrations(obj, status)
        key = Key.of(obj)
        deployment = self.live_child(obj, DEPLOYMENT.key(key.namespace, key.name))
        if not status.has("Available"):
            rollout = health(deployment) if deployment and is_terminating(obj) else _NOT_APPLIED
            status.set("Available", *_condition(rollout))
        ready = deployment.get("status", {}).get("readyReplicas", 0) if deployment else 0
        wanted = (deployment or obj)["spec"].get("replicas", 1)
        status.fields |= {"readyReplicas": ready, "pods": f"{ready}/{wanted}"}

    async def finalize(self, obj: Object, status: StatusBuilder) -> None:
        sync = cleanup_sync(self.cache, obj)
        result = well_known.annotation(obj, well_known.CLEANUP_RESULT)
        if sync and result is None:
            raise Waiting(CLEANUP_PENDING, f"waiting for the clean-up hook of the sync {sync}")
        if sync and result != uid(obj) and not self.in_dying_namespace(obj):
            raise Waiting(CLEANUP_FAILED, str(result))
        await super().finalize(obj, status)

    async def _render(self, site: Object) -> list[Object]:
        deployment, *others = website.children(site, {})
        reads = self._readers[Key.of(site)] = pod.reads(deployment)
        if reads:
            await self.cache.track(*{Selector(key.group_kind, well_known.SYNC) for key in reads})
            deployment, *others = website.children(site, config_contents(self.cache, reads))
        live = self.cache.get(Key.of(deployment))
        running = config_digest(live) if live else None
        if running and running != config_digest(deployment) and await self._lacks_config(deployment):
            # New pods could not start, and would be restarted once more when the configuration is back.
            template = well_known.annotated(
                deployment["spec"]["template"], {well_known.CONFIG_DIGEST: running}
            )
            deployment = {**deployment, "spec": {**deployment["spec"], "template": template}}
        for index, child in enumerate(others):
            if Key.of(child).group_kind == SERVICE:
                others[index] = with_kept_port_name(child, await self._find(child, self.claim(site).adopt))
        return [deployment, *others]

    async def _find(self, child: Object, may_adopt: bool) -> Object | None:
        """The live object. The cache has only our own, so one that may be adopted is fetched."""
        key = Key.of(child)
        return self.cache.get(key) or (await self.writer.fetch(key) if may_adopt else None)

    async def _lacks_config(self, deployment: Object) -> bool:
        """Whether a ConfigMap or Secret that the pods need is missing. The cache has only those from Git."""
        for key in pod.reads(deployment, optional=False):
            if not self.cache.get(key):
                present = await self.writer.fetch_all(key.group_kind, key.namespace)
                if key not in map(Key.of, present):
                    return True
        return False

    async def _would_lose_its_pods(self, service: Object, deployment: Object, may_adopt: bool) -> bool:
        """Whether taking over an existing Service would point it at pods that are not ready yet."""
        live = await self._find(service, may_adopt)
        if live is None or ownership.controller_of(live):
            return False
        if (
            live["spec"].get("selector") == service["spec"]["selector"]
            or deployment["spec"].get("replicas") == 0
        ):
            return False
        return not self.writer.has_happened(
            (await self._find(deployment, may_adopt) or {}).get("status", {}).get("readyReplicas")
        )


def _condition(rollout: Health) -> tuple[bool, str, str]:
    return rollout.ready, "DeploymentReady" if rollout.ready else "Progressing", rollout.message


def config_contents(cache: Cache, keys: Iterable[Key]) -> dict[Key, str]:
    """The digest of each of these ConfigMaps and Secrets that comes from Git."""
    return {key: content for key in keys if (content := _content(cache.get(key)))}


def _content(config: Object | None) -> str | None:
    return well_known.annotation(config, well_known.CONTENT) if config else None


def config_digest(deployment: Object) -> str | None:
    return well_known.annotation(deployment["spec"]["template"], well_known.CONFIG_DIGEST)
