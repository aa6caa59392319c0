"""The Profiles and bindings that keep a Release from being deleted. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gitops_ctl.api import profile, release_binding
from gitops_ctl.apply.ownership import controller_of, is_copy
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import finalizers, is_terminating, uid
from gitops_ctl.render.release_binding import release_key


class Holder(NamedTuple):
    obj: Object
    active: bool  # false while it is being deleted


def holders(release: Key, profiles: Sequence[Object], bindings: Iterable[Object]) -> Iterator[Holder]:
    """The Release's holders, Profiles first.

    The Release gets its finalizer if any holder is active, and loses it when there is no holder, or when the
    only one is finalizing. A Profile that is being deleted stays a holder until all its bindings are gone.
    """
    leaving = {uid(each) for each in profiles if is_terminating(each)}
    for objects, kind in ((profiles, profile.KIND), (bindings, release_binding.KIND)):
        for obj in objects:
            if release_key(obj) == release and not is_copy(obj):
                active = not is_terminating(obj) and (controller_of(obj) or {}).get("uid") not in leaving
                if active or kind.finalizer in finalizers(obj):
                    yield Holder(obj, active)


def names(found: Iterable[Holder]) -> list[str]:
    """The holders as `Kind/name`. A binding is left out if its Profile is among them."""
    objects = [holder.obj for holder in found]
    uids = set(map(uid, objects))
    shown = [obj for obj in objects if (controller_of(obj) or {}).get("uid") not in uids]
    return sorted(f"{obj['kind']}/{obj['metadata']['name']}" for obj in shown)
