"""Asks the pruning policy about an update that would make Kubernetes or a controller delete something."""

from gitops_ctl.api.kinds import PROFILE, RELEASE, TARGET
from gitops_ctl.apply import ownership
from gitops_ctl.kube.cache import Cache
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import AUTOSCALER
from gitops_ctl.model.identity import Key
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.prune.intent import Intent, Progress
from gitops_ctl.prune.updates import STATEFUL_SET, HeldUpdates, ShrinkingProfiles, scale_down
from gitops_ctl.runtime.errors import Waiting
from gitops_ctl.sync.store import GitSyncStore

DELETION_HELD = "DeletionHeld"  # the reason while a document waits for an approval in `prune.allow`


class UpdateGuard:
    def __init__(self, cache: Cache, store: GitSyncStore) -> None:
        self._cache = cache
        self._store = store
        self._judged: tuple[Intent, HeldUpdates] | None = None

    def check(self, key: Key, snapshot: Snapshot) -> None:
        """Raises Waiting if the document must not be applied. Call it before every apply."""
        if key.group_kind in (PROFILE, TARGET, RELEASE, STATEFUL_SET):
            intent, held = self._judge(snapshot)
            if hold := held.documents.get(key) or self._scale_down(key, intent).documents.get(key):
                raise Waiting(DELETION_HELD, hold.reason)

    def held(self, snapshot: Snapshot) -> HeldUpdates:
        intent, held = self._judge(snapshot)
        for key in self._cache.of(STATEFUL_SET):
            if (scaled := self._scale_down(key, intent)).documents:
                held = held | scaled
        return held

    def _judge(self, snapshot: Snapshot) -> tuple[Intent, HeldUpdates]:
        """Judges a commit's Profiles once, before any Profile, Target or Release of it is applied."""
        if self._judged is None or self._judged[0].snapshot is not snapshot:
            intent = Intent(snapshot, Progress(rewrites=self._store.rewrites))
            specs = {
                key: obj
                for kind in (PROFILE, TARGET, RELEASE)
                for key, obj in self._cache.of(kind).items()
                if not is_terminating(obj)
            }
            baseline = self._store.baseline
            self._judged = intent, ShrinkingProfiles(specs, self._app_of, intent, baseline).held()
        return self._judged

    def _app_of(self, key: Key) -> str | None:
        obj = self._cache.get(key)
        if obj is None or ownership.sync_of(obj) != self._store.key.name:
            return None
        return well_known.annotation(obj, well_known.APP) or ""

    def _scale_down(self, key: Key, intent: Intent) -> HeldUpdates:
        live, document = self._cache.get(key), intent.snapshot.documents.get(key)
        if not (live and document):
            return HeldUpdates()
        return scale_down(live, document.body, intent, self._cache.of(AUTOSCALER).values())
