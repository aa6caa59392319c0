"""Our own CRDs: installed and upgraded, never downgraded, and never put over someone else's API."""

import asyncio
from collections.abc import Iterable, Set

from gitops_ctl.api.crd import REVISION, REVISION_ANNOTATION, crd
from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.api.kind import Kind
from gitops_ctl.api.kinds import ALL_KINDS
from gitops_ctl.apply import ownership
from gitops_ctl.apply.health import condition
from gitops_ctl.apply.plan import Step
from gitops_ctl.apply.writer import Writer, is_stale
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import is_terminating, resource_version, with_metadata
from gitops_ctl.runtime.errors import Failure, Retry

KEYS = {kind.crd_key: kind for kind in ALL_KINDS.values()}

_ESTABLISH_SECONDS = 10
_LOOK_SECONDS = 0.03
_TRIES = int(_ESTABLISH_SECONDS / _LOOK_SECONDS)


async def foreign_groups(writer: Writer) -> set[str]:
    """The groups in which something else provides one of our kinds."""

    async def is_foreign(key: Key, kind: Kind) -> bool:
        live = writer.cache.get(key) or await writer.fetch(key)
        if live:
            return _revision(live) is None
        if resource := writer.discovery.find(kind.group_kind):
            return not await writer.discovery.is_gone(resource)  # discovery may list a CRD just deleted
        return kind.group in writer.discovery.unavailable

    verdicts = await asyncio.gather(*(is_foreign(key, kind) for key, kind in KEYS.items()))
    return {kind.group for kind, foreign in zip(KEYS.values(), verdicts, strict=True) if foreign}


def installable(foreign: Set[str]) -> list[Kind]:
    """Our kinds outside the foreign groups. Raises if GitSync is foreign, because every sync needs it."""
    if GIT_SYNC.group in foreign:
        raise Fatal(f"something other than gitops-ctl provides the API {GIT_SYNC.group} in this cluster")
    return [kind for kind in ALL_KINDS.values() if kind.group not in foreign]


async def install(writer: Writer, kinds: Iterable[Kind]) -> None:
    """Installs the kinds' CRDs, and returns once they are served. Skips a CRD that is being deleted."""
    installed = await asyncio.gather(*(_install(writer, kind) for kind in kinds))
    await until_served(writer, [kind for kind in installed if kind])


async def _install(writer: Writer, kind: Kind) -> GroupKind | None:
    key = kind.crd_key
    live = writer.cache.get(key) or await writer.fetch(key)
    for _ in range(_TRIES):
        revision = _revision(live) if live else 0
        if revision is None or (live and is_terminating(live)):
            return None
        # Discovery may still show the CRD that went before this one.
        if revision >= REVISION and writer.has_happened(
            condition(live or {}, "Established").get("status") == "True"
        ):
            return kind.group_kind
        if revision < REVISION and (written := await _write(writer, key, crd(kind), live)):
            live = written
        else:
            await asyncio.sleep(_LOOK_SECONDS)
            live = await writer.fetch(key)
    raise _not_served(kind.group_kind)


async def _write(writer: Writer, key: Key, body: Object, live: Object | None) -> Object | None:
    """Writes the CRD unless it has changed since we read it, as by a newer release. None if it has."""
    taken = live and ownership.reassigned(live, ownership.CHILDREN, ownership.is_predecessor)
    if live and not taken:  # the patch that moves fields checks the version itself
        body = with_metadata(body, resourceVersion=resource_version(live))
    try:
        return await writer.apply(Step(key, body, ownership.CHILDREN, live, taken or None))
    except ApiError as error:
        if not is_stale(error):
            raise
        return None


async def until_served(writer: Writer, kinds: list[GroupKind], api_version: str | None = None) -> None:
    deadline = asyncio.get_running_loop().time() + _ESTABLISH_SECONDS
    while missing := [
        kind for kind in kinds if not writer.has_happened(writer.discovery.find(kind, api_version))
    ]:
        if asyncio.get_running_loop().time() > deadline:
            raise _not_served(missing[0])
        await asyncio.sleep(_LOOK_SECONDS)
        await writer.discovery.refresh()


async def until_withdrawn(writer: Writer, old_crd: Object, new_crd: Object) -> None:
    """Waits until discovery omits the versions that a CRD has stopped serving, for which all is a 404."""
    kind = GroupKind.defined_by(new_crd)
    withdrawn = _served_versions(old_crd) - _served_versions(new_crd)
    for _ in range(_TRIES):
        if writer.has_happened(withdrawn.isdisjoint(writer.discovery.versions(kind))):
            return
        await asyncio.sleep(_LOOK_SECONDS)
        await writer.discovery.refresh()


def _served_versions(crd: Object) -> set[str]:
    return {
        f"{crd['spec']['group']}/{each['name']}" for each in crd["spec"]["versions"] if each.get("served")
    }


def _not_served(kind: GroupKind) -> Failure:
    return Failure("NotEstablished", f"the server does not serve {kind}: see its CRD", Retry.LATER)


def _revision(live: Object) -> int | None:
    text = well_known.annotation(live, REVISION_ANNOTATION) or ""
    return int(text) if text.isdecimal() else None
