"""Suspending and resuming a whole sync, a team's objects, or one object."""

from gitops_ctl.api import app_status
from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.api.kinds import KINDS
from gitops_ctl.apply import ownership, suspensions
from gitops_ctl.apply.suspensions import SUSPENSION
from gitops_ctl.apply.writer import Writer
from gitops_ctl.config.settings import Settings
from gitops_ctl.controllers.owners import parents
from gitops_ctl.kube.client import APPLY
from gitops_ctl.kube.connection import Address
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.status.choice import only_sync, open_writer
from gitops_ctl.status.members import discover_as_member
from gitops_ctl.status.object_names import parse_object

_MANAGER = "gitops-ctl-suspend"


async def set_suspension(
    address: Address, settings: Settings, target: str | None, namespace: str | None, reason: str | None
) -> str:
    """Suspends, or with no reason resumes. Returns what was done."""
    async with open_writer(address, settings, discover_as_member) as writer:
        key = None if target is None else parse_object(writer.discovery, target, namespace or "")
        if key and key.group_kind == GIT_SYNC.group_kind:
            return await _set_for_sync(writer, Settings(name=key.name), reason)
        if key is None and namespace is None:
            return await _set_for_sync(writer, settings, reason)
        if not writer.discovery.find(SUSPENSION):
            return await _resume_without_crd(writer, key, reason)
        if key is None:
            return await _set_for_team(writer, str(namespace), reason)
        return await (_resume(writer, key) if reason is None else _suspend(writer, key, reason))


def _outcome(what: object, reason: str | None, was_suspended: bool) -> str:
    if reason is not None:
        return f"{what} is suspended: {reason}"
    return f"{what} is resumed." if was_suspended else f"{what} was not suspended."


async def _set_for_sync(writer: Writer, settings: Settings, reason: str | None) -> str:
    try:
        git_syncs = {Key.of(obj).name: obj for obj in await writer.fetch_all(GIT_SYNC.group_kind)}
        name = only_sync(settings, git_syncs)
        if name is None or name not in git_syncs:
            others = f": it has {', '.join(sorted(git_syncs))}" if git_syncs else ""
            raise Fatal(f"this cluster has no sync{f' named {name}' if name else ''}{others}")
        await writer.annotate(git_syncs[name], well_known.SUSPENDED, reason, manager=_MANAGER)
    except ApiError as error:
        if error.code != 403:
            raise
        raise Fatal("you may not change the whole sync: name an object, or use -n NAMESPACE") from None
    return _outcome(f"The sync {name}", reason, bool(well_known.own_suspension(git_syncs[name])))


async def _resume_without_crd(writer: Writer, key: Key | None, reason: str | None) -> str:
    """A cluster that only release 0.1.0 has synced can still have its suspensions ended."""
    if key is None or reason is not None:
        raise Fatal("this cluster has no Suspension kind yet: run `install` or `sync` of this release first")
    return _outcome(key, None, await _remove_annotation(writer, await writer.fetch(key, metadata_only=True)))


async def _set_for_team(writer: Writer, namespace: str, reason: str | None) -> str:
    place, what = suspensions.whole_team_key(namespace), f"The team in {namespace}"
    if reason is None:
        return _outcome(what, None, await _delete(writer, place))
    records = await writer.fetch_all(app_status.KIND.group_kind, namespace, whole=True)
    if not any(map(suspensions.is_limited, records)):
        raise Fatal(f"no app is limited to the namespace {namespace}: name the object to suspend")
    await _write(writer, suspensions.manifest(place, None, reason))
    return _outcome(what, reason, True)


async def _suspend(writer: Writer, key: Key, reason: str) -> str:
    obj = await writer.fetch(key, metadata_only=True)
    if obj is None:
        raise _absent(key)
    _check_managed(obj)
    is_teams = await _belongs_to_team(writer, await _with_owners(writer, obj))
    place = suspensions.team_key(key) if is_teams else suspensions.platform_key(key)
    try:
        await _write(writer, suspensions.manifest(place, key, reason))
    except ApiError as error:
        if error.code != 403 or is_teams:
            raise
        raise Fatal(
            f"{key} does not belong to an app that is limited to its namespace, so only the platform can "
            f"suspend it: that takes the right to write Suspensions in {place.namespace}"
        ) from None
    return _outcome(key, reason, True)


async def _resume(writer: Writer, key: Key) -> str:
    """The object may be gone: a Suspension also keeps it from being made again."""
    obj = await _fetch_if_allowed(writer, key)
    ended = [await _remove_annotation(writer, obj)]
    if key.namespace and await _fetch_if_allowed(writer, suspensions.team_key(key)):
        ended.append(await _delete(writer, suspensions.team_key(key)))
    try:
        ended.append(await _delete(writer, suspensions.platform_key(key)))
    except ApiError as error:
        if error.code != 403:
            raise
        await _check_not_suspended_by_platform(writer, key, obj)
    if not any(ended):
        if obj is None:
            raise _absent(key)
        _check_managed(obj)
    if obj and (inherited := await _inherited_suspension(writer, obj)):
        source, arguments = inherited
        raise Fatal(f"{key} stays suspended with {source}: run `gitops-ctl resume {arguments}`")
    return _outcome(key, None, any(ended))


async def _check_not_suspended_by_platform(writer: Writer, key: Key, obj: Object | None) -> None:
    """For a member, who cannot read the platform's Suspensions."""
    owner_chain = await _with_owners(writer, obj) if obj else []
    names = {str(key), *(str(Key.of(each)) for each in owner_chain)}
    for record in await writer.fetch_all(app_status.KIND.group_kind, key.namespace, whole=True):
        for each in app_status.read_record(record).suspended:
            if each.object in names:
                raise Fatal(f"only the platform can resume {each.object}, which it suspended: {each.message}")


async def _inherited_suspension(writer: Writer, obj: Object) -> tuple[str, str] | None:
    """What the object inherits a suspension from, and the arguments of `resume` for that."""
    owner_chain = await _with_owners(writer, obj)
    is_teams = await _belongs_to_team(writer, owner_chain)
    syncs = [GIT_SYNC.group_kind.key("", sync) for each in owner_chain if (sync := ownership.sync_of(each))]
    for key in [*map(Key.of, owner_chain[1:]), *syncs]:
        places = [suspensions.platform_key(key)]
        if is_teams and key.namespace:
            places.append(suspensions.team_key(key))
        found = [await _fetch_if_allowed(writer, place) for place in places]
        if any(found) or well_known.own_suspension(await _fetch_if_allowed(writer, key)):
            return str(key), str(key)
    namespace = Key.of(obj).namespace
    if is_teams and await _fetch_if_allowed(writer, suspensions.whole_team_key(namespace)):
        return "its team", f"-n {namespace}"
    return None


def _absent(key: Key) -> Fatal:
    return Fatal(f"{key} is not in this cluster; `gitops-ctl status --all` lists what is")


def _check_managed(obj: Object) -> None:
    if not (Key.of(obj).group_kind in KINDS or ownership.sync_of(obj) or ownership.is_child(obj)):
        raise Fatal(f"gitops-ctl does not manage {Key.of(obj)}")


async def _with_owners(writer: Writer, obj: Object) -> list[Object]:
    """The object first, then the specs above it that the caller may read."""
    owner_chain, seen = [obj], {Key.of(obj)}
    for each in owner_chain:
        for key in parents(each):
            if key not in seen:
                seen.add(key)
                owner_chain += filter(None, [await _fetch_if_allowed(writer, key)])
    return owner_chain


async def _belongs_to_team(writer: Writer, owner_chain: list[Object]) -> bool:
    records = suspensions.records_of(owner_chain, Key.of(owner_chain[0]).namespace)
    return any([suspensions.is_limited(await writer.fetch(key)) for key in records])


async def _fetch_if_allowed(writer: Writer, key: Key) -> Object | None:
    try:
        return await writer.fetch(key, metadata_only=True) if writer.discovery.find(key.group_kind) else None
    except ApiError as error:
        if error.code != 403:
            raise
        return None


async def _remove_annotation(writer: Writer, obj: Object | None) -> bool:
    if obj is None or not well_known.own_suspension(obj):
        return False
    await writer.annotate(obj, well_known.SUSPENDED, None, manager=_MANAGER)
    return True


async def _write(writer: Writer, suspension: Object) -> None:
    key = Key.of(suspension)
    path = writer.resource(SUSPENSION).path(key.namespace, key.name)
    params = {"fieldManager": _MANAGER, "force": "true"}
    await writer.client.request("PATCH", path, suspension, params=params, content_type=APPLY)


async def _delete(writer: Writer, place: Key) -> bool:
    """Whether there was a Suspension."""
    try:
        await writer.client.request("DELETE", writer.resource(SUSPENSION).path(place.namespace, place.name))
    except ApiError as error:
        if error.code != 404:
            raise
        return False
    return True
