"""What `health` needs to know of the cluster besides the object itself."""

from gitops_ctl.apply.health import STORAGE_CLASS, StorageClasses
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.kube.informer import Selector
from gitops_ctl.model.builtin import VOLUME_CLAIM


async def storage_classes(cache: Cache) -> StorageClasses:
    """Lists them once the cache holds a volume claim. None if it holds none, or they may not be listed."""
    if cache.namespace or not cache.of(VOLUME_CLAIM):
        return None
    try:
        await cache.track(Selector(STORAGE_CLASS))
    except ApiError as error:
        if error.code != 403:
            raise
        return None
    return cache.of(STORAGE_CLASS)
