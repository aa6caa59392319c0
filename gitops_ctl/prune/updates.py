"""Updates that delete: a Profile that loses its Targets, and a StatefulSet that sheds its claims.

Kubernetes or a controller would make these deletions, so the policy holds back the update that causes them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gitops_ctl.api.kinds import PROFILE, TARGET
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import STATEFUL_SET, VOLUME_CLAIM
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.deletion import HoldCode, is_kept
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import labels
from gitops_ctl.model.nested import dig
from gitops_ctl.prune import mass
from gitops_ctl.prune.baseline import Baseline
from gitops_ctl.prune.holds import REWRITTEN, Hold, few_of
from gitops_ctl.prune.intent import Intent
from gitops_ctl.render.profile import matches
from gitops_ctl.render.release_binding import release_key, website_key

_MOST_ORDINALS = 10_000  # bounds the work for a mistyped count


@dataclass
class HeldUpdates:
    documents: dict[Key, Hold] = field(default_factory=dict)  # not to be applied, or not to be pruned
    deletions: dict[Key, Change] = field(default_factory=dict)  # the sites and claims that this keeps

    def __or__(self, other: "HeldUpdates") -> "HeldUpdates":
        return HeldUpdates(self.documents | other.documents, self.deletions | other.deletions)

    def keep(self, keys: Iterable[Key], reason: str, code: HoldCode) -> None:
        for key in keys:
            self.deletions[key] = Change(key, Action.HELD, detail=reason, approval=str(key), code=code)


def claims_of(stateful_set: Object) -> list[Key]:
    """The claims that a StatefulSet's templates yield for its pods."""
    key, spec = Key.of(stateful_set), stateful_set.get("spec")
    start, count = dig(spec, "ordinals", "start") or 0, dig(spec, "replicas")
    count, templates = 1 if count is None else count, dig(spec, "volumeClaimTemplates")
    if key.group_kind != STATEFUL_SET or (type(start), type(count), type(templates)) != (int, int, list):
        return []
    return [
        VOLUME_CLAIM.key(key.namespace, f"{dig(template, 'metadata', 'name')}-{key.name}-{ordinal}")
        for ordinal in range(start, start + min(count, _MOST_ORDINALS))
        for template in templates
    ]


def deletes_claims(stateful_set: Object, when: str) -> bool:
    """`when` is `whenScaled` or `whenDeleted`."""
    return bool(dig(stateful_set, "spec", "persistentVolumeClaimRetentionPolicy", when) == "Delete")


def shed_claims(before: Object, after: Object) -> list[Key]:
    """The claims that Kubernetes deletes when a StatefulSet is updated so."""
    if not deletes_claims(after, "whenScaled") or not isinstance(spec := before.get("spec"), dict):
        return []
    # An apply that gives no count keeps the present one, and the templates cannot change.
    count = spec.get("replicas") if after["spec"].get("replicas") is None else after["spec"]["replicas"]
    scaled = {**before, "spec": {**spec, "replicas": count, "ordinals": after["spec"].get("ordinals")}}
    kept = set(claims_of(scaled))
    return [key for key in claims_of(before) if key not in kept]


def scale_down(before: Object, after: Object, intent: Intent, autoscalers: Iterable[Object]) -> HeldUpdates:
    key, held = Key.of(before), HeldUpdates()
    claims = [each for each in shed_claims(before, after) if not intent.is_approved(each)]
    # A sync leaves the count of an autoscaled workload alone.
    if claims and not any(_scales(autoscaler, key) for autoscaler in autoscalers):
        held.keep(claims, f"scaling down {key} would delete it", HoldCode.HOLDS_DATA)
        held.documents[key] = hold_for(claims, HoldCode.HOLDS_DATA)
    return held


def _scales(autoscaler: Object, key: Key) -> bool:
    target = [dig(autoscaler, "spec", "scaleTargetRef", name) for name in ("kind", "name")]
    return [*target, Key.of(autoscaler).namespace] == [key.kind, key.name, key.namespace]


def hold_for(deletions: Iterable[Key], code: HoldCode) -> Hold:
    names = few_of(map(str, deletions))
    return Hold(f"its change would delete {names}; to approve, add each to prune.allow", code=code)


def profile_sites(specs: Mapping[Key, Object]) -> Iterator[tuple[Key, dict[Key, Key]]]:
    """Each Profile among the specs, with the Website that it runs for each of its Targets."""
    targets = defaultdict(list)
    for key in specs:
        if key.group_kind == TARGET:
            targets[key.namespace].append(key)
    for key, profile in specs.items():
        if key.group_kind == PROFILE and (release := specs.get(release_key(profile))):
            matched = (each for each in targets[key.namespace] if matches(profile, specs[each]))
            yield key, {each: website_key(release, specs[each]) for each in matched}


class _Loss(NamedTuple):
    profile: Key
    sites: dict[Key, Key]  # before the commit, by Target
    lost: list[Key]  # the Targets whose sites would stop
    is_reselected: bool  # the commit changes the selector
    matches_nothing: bool


class ShrinkingProfiles:
    """Profiles that stay in Git but would lose too many sites, through their selector or their Targets."""

    def __init__(
        self,
        before: Mapping[Key, Object],
        app_of: Callable[[Key], str | None],
        intent: Intent,
        baseline: Baseline,
    ) -> None:
        """`before` has the Profiles, Targets and Releases. `app_of` is None for another's object."""
        self._before = before
        self._intent = intent
        self._baseline = baseline
        self._after: dict[Key, Object] = {}
        for key, obj in before.items():
            if document := intent.snapshot.documents.get(key):
                self._after[key] = document.body
            elif (app := app_of(key)) is None or intent.wants(key) or intent.doubt(key, app) or is_kept(obj):
                self._after[key] = obj

    def held(self) -> HeldUpdates:
        held, app_of = HeldUpdates(), self._intent.snapshot.app_of
        losses = list(self._losses())
        by_app = Counter(app_of[each.profile] for each in losses for _ in each.lost)
        for loss in losses:
            app = app_of[loss.profile]
            of_app = mass.too_many_workloads(by_app[app], self._baseline.of(app).workloads or 2 * by_app[app])
            if reason := self._reason(loss) or of_app:
                self._hold(held, loss, reason)
        return held

    def _losses(self) -> Iterator[_Loss]:
        before, after, intent = self._before, self._after, self._intent
        touched = {
            key.namespace for key, obj in before.items() if _selection(obj) != _selection(after.get(key))
        }
        for key, sites in profile_sites({k: obj for k, obj in before.items() if k.namespace in touched}):
            if key not in intent.snapshot.app_of:
                continue
            profile = after[key]
            lost = [
                target
                for target, site in sites.items()
                if not intent.wants(site) and not (target in after and matches(profile, after[target]))
            ]
            if lost:
                is_reselected = _selection(profile) != _selection(before[key])
                matches_nothing = len(lost) == len(sites) and key not in intent.productive
                yield _Loss(key, sites, lost, is_reselected, matches_nothing)

    def _reason(self, loss: _Loss) -> str | None:
        if loss.is_reselected and loss.matches_nothing:
            return f"the new selector of {loss.profile} matches no Target"
        if mass.too_many_workloads(len(loss.lost), len(loss.sites)):
            return f"{loss.profile} would lose {len(loss.lost)} of its {len(loss.sites)} sites"
        if (
            self._baseline.of(self._intent.snapshot.app_of[loss.profile]).rewrites
            != self._intent.progress.rewrites
        ):
            return REWRITTEN
        # Neither approving a part nor adding Targets releases the rest. A revert does.
        names = self._baseline.held_as(HoldCode.PROFILE_SHRINKS)
        held = {target for target, site in loss.sites.items() if str(site) in names}
        return mass.HELD_BEFORE if held and held.issubset(loss.lost) else None

    def _hold(self, held: HeldUpdates, loss: _Loss, reason: str) -> None:
        approves, code = self._intent.is_approved, HoldCode.PROFILE_SHRINKS
        sites = {key: site for key, site in loss.sites.items() if not (approves(site) or approves(key))}
        if not (lost := {key: sites[key] for key in loss.lost if key in sites}):
            return
        held.keep(lost.values(), reason, code)
        not_applied = hold_for(lost.values(), code)
        if loss.is_reselected:
            held.documents[loss.profile] = not_applied
        # While the Profile keeps its old selector, each Target has to keep the labels that this selects.
        for key in sites if loss.is_reselected else lost:
            if key not in self._after:
                held.documents[key] = Hold(reason, code=code)
            elif not matches(self._before[loss.profile], self._after[key]):
                held.documents[key] = not_applied


def _selection(obj: Object | None) -> object:
    """The part of a Profile or a Target that decides which of them go together."""
    if obj is None:
        return None
    if obj["kind"] == PROFILE.kind:
        return obj["spec"].get("targetSelector") or {}
    return {name: value for name, value in labels(obj).items() if name != well_known.SYNC}
