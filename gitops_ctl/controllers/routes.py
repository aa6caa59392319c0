"""Whether a Website's new Ingress or HTTPRoute would take requests away from something that serves them."""

from gitops_ctl.api.website import HTTP_ROUTE, INGRESS
from gitops_ctl.apply import ownership
from gitops_ctl.apply.writer import Writer
from gitops_ctl.kube.cache import Index
from gitops_ctl.model.identity import Key, Object

ROUTE_KINDS = (INGRESS, HTTP_ROUTE)


def _hosts(route: Object) -> list[str]:
    spec = route.get("spec", {})
    return spec.get("hostnames") or [rule["host"] for rule in spec.get("rules", ()) if "host" in rule]


class Routes:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._by_host = [Index(writer.cache, kind, _hosts) for kind in ROUTE_KINDS]

    async def would_divert(self, route: Object, may_adopt: bool) -> bool:
        """True if it takes over an existing object, or is new and another route has its host."""
        key = Key.of(route)
        live = self._writer.cache.get(key)
        if live is None and may_adopt and self._writer.discovery.find(key.group_kind):
            live = await self._writer.fetch(key)
        if live:
            return not ownership.controller_of(live)
        return any(index.keys(host) for index in self._by_host for host in _hosts(route))
