"""Asks the pruning policy about an update that would make Kubernetes or a controller delete something."""

from typing import NamedTuple

from gitops_ctl.api.kinds import BINDING, PROFILE, RELEASE, TARGET, WEBSITE
from gitops_ctl.apply import ownership
from gitops_ctl.apply.writer import Writer
from gitops_ctl.kube.cache import Index
from gitops_ctl.load.approvals import has_load_balancer
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import AUTOSCALER, SERVICE, STATEFUL_SET
from gitops_ctl.model.identity import Key
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.prune.intent import Intent, Progress
from gitops_ctl.prune.updates import HeldUpdates, ShrinkingProfiles, scale_down
from gitops_ctl.runtime.errors import Waiting
from gitops_ctl.sync.pruning.load_balancer_guard import LoadBalancerGuard
from gitops_ctl.sync.store import GitSyncStore

DELETION_HELD = "DeletionHeld"  # the reason while a document waits for an approval in `prune.allow`
_GUARDED = frozenset([PROFILE, TARGET, RELEASE, BINDING, WEBSITE, SERVICE, STATEFUL_SET])


class _Judged(NamedTuple):
    intent: Intent
    profiles: HeldUpdates
    balancers: LoadBalancerGuard


class UpdateGuard:
    def __init__(self, writer: Writer, store: GitSyncStore) -> None:
        self._writer = writer
        self._cache = writer.cache
        self._balancers = Index(self._cache, SERVICE, lambda obj: [True] if has_load_balancer(obj) else ())
        self._store = store
        self._judged: _Judged | None = None

    async def check(self, key: Key, snapshot: Snapshot, *, adopt: bool) -> None:
        """Raises Waiting if the document must not be applied. Call it before every apply."""
        if key.group_kind not in _GUARDED:
            return
        intent, profiles, balancers = self._judge(snapshot)
        if adopt:
            await balancers.look_before_adopting(key)
        hold = profiles.documents.get(key) or balancers.hold_on(key)
        if key.group_kind == STATEFUL_SET:
            hold = self._scale_down(key, intent).documents.get(key)
        if hold:
            raise Waiting(DELETION_HELD, hold.reason)

    def held(self, snapshot: Snapshot) -> HeldUpdates:
        intent, profiles, balancers = self._judge(snapshot)
        held = profiles | balancers.held()
        for key in self._cache.of(STATEFUL_SET):
            if (scaled := self._scale_down(key, intent)).documents:
                held = held | scaled
        return held

    def _judge(self, snapshot: Snapshot) -> _Judged:
        """Judges a commit once, before any of its documents of the guarded kinds is applied."""
        if self._judged is None or self._judged.intent.snapshot is not snapshot:
            intent = Intent(snapshot, Progress(rewrites=self._store.rewrites))
            specs = {
                key: obj
                for kind in (PROFILE, TARGET, RELEASE)
                for key, obj in self._cache.of(kind).items()
                if not is_terminating(obj)
            }
            profiles = ShrinkingProfiles(specs, self._app_of, intent, self._store.baseline).held()
            manager = ownership.sync_manager(self._store.key.name)
            balancers = LoadBalancerGuard(self._writer, manager, intent, self._balancers[True])
            self._judged = _Judged(intent, profiles, balancers)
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
