"""The apps' records in a cache, found by app."""

from gitops_ctl.api import app_status
from gitops_ctl.api.app_status import AppRecord, read_record
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model.identity import Key, Object

APP_STATUS = app_status.KIND.group_kind


class Records:
    """Decodes each record once. Create it before the cache lists them."""

    def __init__(self, cache: Cache) -> None:
        self._by_app: dict[tuple[str, str], dict[Key, AppRecord]] = {}
        self._app_of: dict[Key, tuple[str, str]] = {}
        cache.add_indexer(self._on_change)

    def all(self) -> list[AppRecord]:
        return [record for app in sorted(self._by_app) for record in self._by_app[app].values()]

    def of(self, sync: str, app: str) -> list[AppRecord]:
        """One for each namespace of the app."""
        return list(self._by_app.get((sync, app), {}).values())

    def _on_change(self, key: Key, _old: Object | None, new: Object | None) -> None:
        if key.group_kind != APP_STATUS:
            return
        if app := self._app_of.pop(key, None):
            del self._by_app[app][key]
        if new and (record := read_record(new)).sync:  # a record has no status just after its creation
            app = self._app_of[key] = (record.sync, record.app)
            self._by_app.setdefault(app, {})[key] = record
