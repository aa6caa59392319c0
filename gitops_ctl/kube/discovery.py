"""Which kinds the server has, and at which paths."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress
from typing import NamedTuple
from urllib.parse import quote

from gitops_ctl.kube.client import JSON, METADATA_LIST, Client
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import GroupKind, Object

_AGGREGATED = f"{JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,{JSON}"


class Resource(NamedTuple):
    group_kind: GroupKind
    api_version: str
    plural: str
    namespaced: bool
    verbs: tuple[str, ...] = ()

    def path(self, namespace: str = "", name: str = "") -> str:
        root = f"/apis/{self.api_version}" if self.group_kind.group else f"/api/{self.api_version}"
        scope = f"/namespaces/{_segment(namespace)}" if namespace else ""
        return f"{root}{scope}/{self.plural}" + (f"/{_segment(name)}" if name else "")

    def typed(self, obj: Object) -> Object:
        """Lists leave the type out of their items, and metadata-only answers have one of their own."""
        obj["apiVersion"], obj["kind"] = self.api_version, self.group_kind.kind
        return obj


def _segment(name: str) -> str:
    return quote(name, safe=":")


class Discovery:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._kinds: dict[GroupKind, dict[str, Resource]] = {}  # by apiVersion, preferred first
        self._lock = asyncio.Lock()
        self._asked = 0.0
        self.unavailable: set[str] = set()  # groups of aggregated APIs that are down

    def find(self, kind: GroupKind, api_version: str | None = None) -> Resource | None:
        versions = self._kinds.get(kind, {})
        return versions.get(api_version) if api_version else next(iter(versions.values()), None)

    def versions(self, kind: GroupKind) -> list[str]:
        return list(self._kinds.get(kind, ()))

    def __iter__(self) -> Iterator[Resource]:
        return (next(iter(versions.values())) for versions in self._kinds.values())

    async def refresh(self, max_age: float = 0) -> None:
        """Callers that arrive together share one round of requests."""
        since = time.monotonic() - max_age
        async with self._lock:
            if self._asked and self._asked >= since:
                return
            asked = time.monotonic()
            pages = await asyncio.gather(
                *(self._client.request("GET", root, accept=_AGGREGATED) for root in ("/api", "/apis"))
            )
            if any(page.get("kind") != "APIGroupDiscoveryList" for page in pages):
                raise Fatal(f"{self._client.server} is not an API server of Kubernetes 1.30 or later")
            groups = [group for page in pages for group in page.get("items") or ()]
            versions = [
                (g["metadata"].get("name", ""), each) for g in groups for each in g.get("versions") or ()
            ]
            down = {group for group, version in versions if _is_stale(version)}
            listed = [each for group, version in versions for each in _resources(group, version)]
            resources = [*listed, *await self._left_out(listed, down)]
            self._kinds, self.unavailable, self._asked = {}, down, asked
            for resource in resources:
                self._kinds.setdefault(resource.group_kind, {}).setdefault(resource.api_version, resource)

    async def is_gone(self, resource: Resource) -> bool:
        """Whether the server no longer serves the resource. Lists it, because discovery lags behind."""
        try:
            await self._client.request("GET", resource.path(), params={"limit": "1"}, accept=METADATA_LIST)
        except ApiError as error:
            if error.code == 403:
                raise
            return not error.retryable
        return False

    async def _left_out(self, listed: list[Resource], down: set[str]) -> list[Resource]:
        """Known resources that discovery omits but that still exist. A starting server omits custom kinds."""

        async def stays(resource: Resource) -> bool:
            with suppress(ApiError):  # we may not list it, so we know of no objects
                return resource.group_kind.group in down or not await self.is_gone(resource)
            return False

        present = {resource[:2] for resource in listed}
        missing = [
            each for known in self._kinds.values() for each in known.values() if each[:2] not in present
        ]
        return list(compress(missing, await asyncio.gather(*map(stays, missing))))


def _is_stale(version: Object) -> bool:
    return version.get("freshness") == "Stale"


def _resources(group: str, version: Object) -> Iterator[Resource]:
    api_version = f"{group}/{version['version']}".lstrip("/")
    for each in () if _is_stale(version) else version.get("resources") or ():
        kind = GroupKind(group, (each.get("responseKind") or {}).get("kind", ""))
        namespaced, verbs = each["scope"] == "Namespaced", tuple(each.get("verbs") or ())
        yield Resource(kind, api_version, each["resource"], namespaced, verbs)
