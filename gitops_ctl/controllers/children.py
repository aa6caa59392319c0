"""Where the children of specs are found in the cluster, and watching the kinds that it may not offer."""

import asyncio
from collections.abc import Iterable

from gitops_ctl.api.kinds import SPEC_KINDS
from gitops_ctl.apply.writer import Writer
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.kube.informer import Selector
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import AUTOSCALER, NAMESPACE
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.runtime.errors import Failure


def child_selector(kind: GroupKind) -> Selector:
    if kind in (NAMESPACE, AUTOSCALER) or kind in SPEC_KINDS:
        return Selector(kind)
    return Selector(kind, well_known.MANAGED_BY, well_known.TOOL)


class ChildWatches:
    """A kind that is not served, or that we may not list, fails only the specs that ask for it."""

    def __init__(self, writer: Writer, kinds: Iterable[GroupKind]) -> None:
        self._writer = writer
        self._untried = set(kinds)

    async def start(self) -> None:
        """Tracks each kind that it can, so that a child which no field asks for any more is found."""
        if self._untried:
            await asyncio.gather(*map(self._try, list(self._untried)))

    async def _try(self, kind: GroupKind) -> None:
        try:
            if self._writer.discovery.find(kind):
                await self._writer.cache.track(child_selector(kind))
        except ApiError as error:
            if error.code != 403:
                raise
        self._untried.discard(kind)

    async def require(self, child: Object) -> None:
        """Raises unless the child's kind can be applied and watched."""
        kind, api_version = Key.of(child).group_kind, child["apiVersion"]
        if not self._writer.served(kind, api_version):
            await self._writer.discovery.refresh(max_age=1)
        if not self._writer.served(kind, api_version):
            raise Failure(
                "UnknownKind", f"the cluster has no {kind.kind} in {api_version}: is its CRD missing?"
            )
        await self._writer.cache.track(child_selector(kind))
