"""A Website keeps a Deployment and a Service, follows their rollout, and runs the clean-up hook."""

import logging
from collections.abc import Iterable, Iterator

from gitops_ctl.api.website import KIND
from gitops_ctl.apply import ownership
from gitops_ctl.apply.health import Health, health
from gitops_ctl.apply.plan import is_current
from gitops_ctl.controllers.context import ControllerContext
from gitops_ctl.controllers.controller import Controller, Wake
from gitops_ctl.controllers.status import StatusBuilder
from gitops_ctl.kube.cache import Index
from gitops_ctl.kube.informer import Selector
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import AUTOSCALER, CONFIG_MAP, DEPLOYMENT, NAMESPACE, SECRET, SERVICE
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating, uid
from gitops_ctl.model.order import Stage
from gitops_ctl.render import website
from gitops_ctl.runtime.errors import Failure, Waiting

log = logging.getLogger(__name__)

_NOT_APPLIED = Health(False, "the present spec has not been applied")


class Websites(Controller):
    kind = KIND
    stage = Stage.SITES
    child_kinds = (DEPLOYMENT, SERVICE)

    def __init__(self, context: ControllerContext) -> None:
        super().__init__(context)
        self._readers: dict[Key, list[Key]] = {}
        self._in_namespace = Index(self.cache, KIND.group_kind, lambda site: [site["metadata"]["namespace"]])
        self._cleaned_up: set[str] = set()

    def child_keys(self, key: Key) -> Iterable[Key]:
        return website.child_keys(key)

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
            self._cleaned_up.discard(uid(old))

    async def converge(self, obj: Object, status: StatusBuilder) -> None:
        deployment, service = (self.wanted(child, obj) for child in await self._render(obj))
        claim = self.claim(obj)
        try:
            if await self._would_lose_its_pods(service, deployment, claim.adopt):
                await self.apply(obj, [deployment, service], claim, only_check=[Key.of(service)])
                raise Waiting("Progressing", "the existing Service is taken over once the new pods are ready")
            await self.apply(obj, [deployment, service], claim)
        finally:
            live = self.cache.get(Key.of(deployment))
            rollout = health(live) if live and is_current(deployment, live) else _NOT_APPLIED
            status.set("Available", *_condition(rollout))
        ready, reason, message = _condition(rollout)
        status.set("Ready", ready, "Stalled" if rollout.stalled else reason, message)

    def complete(self, obj: Object, status: StatusBuilder) -> None:
        deployment = next(
            (child for child in self.children_of(obj) if child["kind"] == DEPLOYMENT.kind), None
        )
        if not status.has("Available"):
            rollout = health(deployment) if deployment and is_terminating(obj) else _NOT_APPLIED
            status.set("Available", *_condition(rollout))
        ready = deployment.get("status", {}).get("readyReplicas", 0) if deployment else 0
        wanted = (deployment or obj)["spec"].get("replicas", 1)
        status.fields |= {"readyReplicas": ready, "pods": f"{ready}/{wanted}"}

    async def finalize(self, obj: Object, status: StatusBuilder) -> None:
        if self.context.hook and uid(obj) not in self._cleaned_up:
            self.context.step_aside()
            try:
                await self.context.hook.run(obj)
            except Failure as failure:
                if not self.in_dying_namespace(obj):
                    raise
                log.warning("%s goes with its namespace, although %s", Key.of(obj), failure)
            self._cleaned_up.add(uid(obj))
        await super().finalize(obj, status)

    async def _render(self, site: Object) -> list[Object]:
        reads = self._readers[Key.of(site)] = website.reads(site)
        await self.cache.track(*{Selector(key.group_kind, well_known.SYNC) for key in reads})
        contents = {key: content for key in reads if (content := _content(self.cache.get(key)))}
        deployment, service = website.children(site, contents)
        # What Git declares is missing only until it is repaired, which is no reason to restart pods twice.
        live = self.cache.get(Key.of(deployment))
        running = well_known.annotation(live["spec"]["template"], well_known.CONFIG_DIGEST) if live else None
        if running and any(key not in contents and self.context.is_declared(key) for key in reads):
            template = well_known.annotated(
                deployment["spec"]["template"], {well_known.CONFIG_DIGEST: running}
            )
            deployment = {**deployment, "spec": {**deployment["spec"], "template": template}}
        return [deployment, service]

    async def _would_lose_its_pods(self, service: Object, deployment: Object, may_adopt: bool) -> bool:
        """Whether taking over an existing Service would point it at pods that are not ready yet."""

        async def find(obj: Object) -> Object | None:
            return self.cache.get(Key.of(obj)) or (
                await self.writer.fetch(Key.of(obj)) if may_adopt else None
            )

        live = await find(service)
        if self.writer.rehearsing or live is None or ownership.controller_of(live):
            return False
        if (
            live["spec"].get("selector") == service["spec"]["selector"]
            or deployment["spec"].get("replicas") == 0
        ):
            return False
        return not (await find(deployment) or {}).get("status", {}).get("readyReplicas")


def _condition(rollout: Health) -> tuple[bool, str, str]:
    return rollout.ready, "DeploymentReady" if rollout.ready else "Progressing", rollout.message


def _content(config: Object | None) -> str | None:
    return well_known.annotation(config, well_known.CONTENT) if config else None
