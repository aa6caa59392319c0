"""Suspending and resuming: one annotation, on a GitSync or on an object."""

from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.api.kinds import KINDS
from gitops_ctl.apply import ownership
from gitops_ctl.apply.writer import Writer
from gitops_ctl.config.settings import Settings
from gitops_ctl.controllers.owners import parents
from gitops_ctl.kube.connection import Address
from gitops_ctl.model import well_known
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.status.choice import only_sync, open_writer
from gitops_ctl.status.object_names import parse_object

_MANAGER = "gitops-ctl-suspend"


async def set_suspension(address: Address, settings: Settings, target: str | None, reason: str | None) -> str:
    """Suspends, or with no reason resumes. Returns what was done."""
    async with open_writer(address, settings) as writer:
        obj = await (_sync(writer, settings) if target is None else _object(writer, target))
        key, before = Key.of(obj), well_known.annotation(obj, well_known.SUSPENDED)
        what = f"The sync {key.name}" if key.group_kind == GIT_SYNC.group_kind else str(key)
        await writer.annotate(obj, well_known.SUSPENDED, reason, manager=_MANAGER)
        if reason is not None:
            return f"{what} is suspended: {reason}"
        if above := await _suspended_above(writer, obj):
            raise Fatal(f"{key} stays suspended with {above}: run `gitops-ctl resume {above}`")
        return f"{what} was not suspended." if before is None else f"{what} is resumed."


async def _sync(writer: Writer, settings: Settings) -> Object:
    records = {Key.of(obj).name: obj for obj in await writer.fetch_all(GIT_SYNC.group_kind)}
    name = only_sync(settings, records)
    if name is None or name not in records:
        others = f": it has {', '.join(sorted(records))}" if records else ""
        raise Fatal(f"this cluster has no sync{f' named {name}' if name else ''}{others}")
    return records[name]


async def _object(writer: Writer, target: str) -> Object:
    key = parse_object(writer.discovery, target)
    obj = await writer.fetch(key, metadata_only=True)
    if obj is None:
        raise Fatal(f"{key} is not in this cluster; `gitops-ctl status --all` lists what is")
    if not (key.group_kind in KINDS or ownership.sync_of(obj) or ownership.is_child(obj)):
        raise Fatal(f"gitops-ctl does not manage {key}")
    return obj


async def _suspended_above(writer: Writer, obj: Object) -> Key | None:
    family, seen = [obj], {Key.of(obj)}
    for each in family:
        sync = ownership.sync_of(each)
        for key in [*parents(each), *([GIT_SYNC.group_kind.key("", sync)] if sync else [])]:
            if key not in seen and writer.discovery.find(key.group_kind):
                seen.add(key)
                if above := await writer.fetch(key, metadata_only=True):
                    if well_known.own_suspension(above):
                        return key
                    family.append(above)
    return None
