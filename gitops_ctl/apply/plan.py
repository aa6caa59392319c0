"""Decides from the desired and the live object which write is needed, if any. Pure."""

from dataclasses import dataclass, field, replace
from typing import Any

from gitops_ctl.apply import field_paths, fields, ignore, ownership, shared_values
from gitops_ctl.apply.derived_fields import with_derived_fields, with_pull_policies
from gitops_ctl.apply.health import stalled_revision
from gitops_ctl.apply.ignore import Rules
from gitops_ctl.apply.placeholders import without_placeholders
from gitops_ctl.apply.sharing import Sharing
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import CLUSTER_ROLE, DEPLOYMENT, STATEFUL_SET
from gitops_ctl.model.identity import GroupKind, Key, Object, digest
from gitops_ctl.model.metadata import is_terminating, with_metadata
from gitops_ctl.model.nested import dig
from gitops_ctl.runtime.errors import Failure, Waiting

_WORKLOADS = (
    DEPLOYMENT,
    STATEFUL_SET,
    GroupKind("apps", "ReplicaSet"),
    GroupKind("", "ReplicationController"),
)
_UNMANAGED = ("apiVersion", "kind", "status")
# The digest leaves these out, so that a change of one does not run a Job again.
_BOOKKEEPING = (well_known.APP, well_known.IDENTITY, well_known.IGNORE)


@dataclass(frozen=True, slots=True)
class Claim:
    """The field manager that applies an object, and what it may do to an existing one."""

    manager: str
    adopt: bool = False
    replace: bool = False
    recreate: bool = False  # any change replaces it, so that it runs again
    inherit: bool = False  # it is the child of a spec that this manager is about to prune
    secrets: tuple[str, ...] = ()  # to mask in errors
    ignore: Rules = ()  # those for the object, and for what it produces


@dataclass(frozen=True, slots=True)
class Step:
    key: Key
    body: Object
    manager: str
    live: Object | None
    managed_fields: list[Object] | None = None  # to set before the apply
    drift: bool = False
    adopted: bool = False
    as_new: Object | None = None  # the body for a create, if `body` leaves fields to other managers
    corrections: tuple[tuple[field_paths.Path, Any], ...] = ()  # values that an apply alone would not set
    ignored: fields.Fields = field(default_factory=dict)  # our fields that an `ignore` rule covers
    secrets: tuple[str, ...] = ()  # to mask in errors

    def changes_hands(self) -> bool:
        """Whether an existing object is adopted, or becomes a spec's child."""
        gains_owner = (
            self.live and ownership.controller_of(self.body) and not ownership.controller_of(self.live)
        )
        return self.adopted or bool(gains_owner)

    def outcome(self) -> Object:
        """What the write leaves of an existing object, before defaults."""
        result: Object = fields.merged(self.body, *self.before_apply())
        for path, value in self.corrections:
            result = field_paths.with_value(result, path, value)
        return result

    def needs_rewrite(self) -> bool:
        """Whether a patch must come first. Custom kinds refuse the null of a map that an apply empties."""
        if self.corrections:
            return True
        may_be_custom = "." in self.key.group
        return bool(self.live and may_be_custom and fields.hollows(self.body, *self.before_apply()))

    def before_apply(self) -> tuple[Object, fields.Fields | None, fields.Fields]:
        """The live object once fields have moved, with our fields and those of the other managers."""
        assert self.live is not None
        live = with_metadata(self.live, managedFields=self.managed_fields or ownership.entries(self.live))
        ours = (each for each in ownership.entries(live) if ownership.is_applied_by(each, self.manager))
        return live, next(map(ownership.fields_of, ours), None), ownership.held_by_others(live, self.manager)


def with_digest(desired: Object, fingerprint: str = "") -> Object:
    """The object with the annotations from which a later run sees, with no request, that it was applied."""
    applied = fingerprint or digest(desired)
    identity = ownership.identity(desired)
    return well_known.annotated(desired, {well_known.APPLIED: applied, well_known.IDENTITY: identity})


def is_current(desired: Object, live: Object | None) -> bool:
    return live is not None and applied_digest(live) == applied_digest(desired)


def applied_digest(obj: Object) -> str | None:
    stored = well_known.annotation(obj, well_known.APPLIED)
    return stored and stored.partition(shared_values.SEPARATOR)[0]


def app_of(obj: Object) -> str | None:
    """The digest leaves the app out, so that a Job whose file moves to another app does not run again."""
    return well_known.annotation(obj, well_known.APP)


def plan(
    desired: Object, live: Object | None, claim: Claim, *, autoscaled: bool = False, was_ours: bool = False
) -> Step | None:
    """`desired` has its digest. `was_ours` vouches for an object that lost all our fields to an edit."""
    key = Key.of(desired)
    whole = _as_sent(key, desired, claim)
    if live is None:
        return Step(key, _with_digests(key, whole, whole, claim), claim.manager, None, secrets=claim.secrets)
    if is_terminating(live):
        raise Waiting("Terminating", f"{key} is being deleted, and will be created again once it is gone")
    seen = ownership.with_string_data_as_data(live)
    ours = ownership.applied_by(seen, claim.manager)
    adopted = _check_claim(key, desired, live, claim, ours is not None or was_ours)

    spec = whole.get("spec")
    keeps_count = isinstance(spec, dict) and (
        autoscaled or (key.group_kind in _WORKLOADS and spec.get("replicas") is None)
    )
    body = {**whole, "spec": _without(whole["spec"], "replicas")} if keeps_count else whole
    sharing = _sharing(key, body, seen, ours, claim, keeps_count)
    current = is_current(desired, live)
    body = sharing.without_their_values(body, is_current=current)
    current = current and all(
        well_known.annotation(live, name) == well_known.annotation(body, name) for name in _BOOKKEEPING
    )
    if current and ours is not None and not _drifted(body, sharing):
        return None
    corrected_entries = None if seen is live else ownership.entries(seen)
    body = with_pull_policies(key.group_kind, body, live, ownership.held_by_others(live, claim.manager))
    step = Step(
        key,
        _with_digests(key, body, whole, claim),
        claim.manager,
        live,
        sharing.managed_fields_for(body) or corrected_entries,
        drift=current and not adopted,
        adopted=adopted,
        ignored=ignore.ignored(sharing.rules, {"fieldsV1": ours}, live),
        secrets=claim.secrets,
    )
    if (revision := stalled_revision(live)) and _template(step.outcome()) == _template(live):
        step = replace(step, body=well_known.annotated(step.body, {well_known.STALLED_REVISION: revision}))
    return step if body is whole else replace(step, as_new=_with_digests(key, whole, whole, claim))


def has_unwanted_fields(step: Step, written: Object, claim: Claim) -> bool:
    """Whether another manager added something that must go, between our reading the object and our write."""
    ours = ownership.applied_by(written, claim.manager)
    return _sharing(step.key, step.body, written, ours, claim, keeps_count=True).has_unwanted_fields(
        step.body
    )


def _as_sent(key: Key, desired: Object, claim: Claim) -> Object:
    body = with_derived_fields(key.group_kind, without_placeholders(key.group_kind, desired))
    if _is_aggregated(key, body):
        body = _without(body, "rules")
    rules = ignore.as_annotation(key, claim.ignore)
    return well_known.annotated(body, {well_known.IGNORE: rules}) if rules else body


def _is_aggregated(key: Key, body: Object) -> bool:
    """Whether the object is a ClusterRole whose rules Kubernetes writes."""
    return key.group_kind == CLUSTER_ROLE and bool(body.get("aggregationRule"))


def _with_digests(key: Key, body: Object, whole: Object, claim: Claim) -> Object:
    """A short digest of a decrypted value would let it be guessed, so objects with secrets get none."""
    return body if claim.secrets else shared_values.with_value_digests(key.group_kind, body, whole)


def _sharing(
    key: Key, body: Object, live: Object, ours: fields.Fields | None, claim: Claim, keeps_count: bool
) -> Sharing:
    # An apply that drops a count it owns resets it to 1, so the count is disowned first.
    left_alone = (ownership.REPLICAS if keeps_count else {}) | (
        fields.at("rules") if _is_aggregated(key, body) else {}
    )
    rules = claim.ignore and tuple(rule for rule in claim.ignore if rule.matches(key))
    return Sharing(live, claim.manager, ours, rules, left_alone)


def _check_claim(key: Key, desired: Object, live: Object, claim: Claim, is_ours: bool) -> bool:
    """Whether the write is an adoption. Raises if the object is someone else's and may not be taken."""
    controller, wanted = ownership.controller_of(live), ownership.controller_of(desired)
    if (
        controller
        and not claim.inherit
        and (wanted or not is_ours)
        and (not wanted or ownership.owner_key(controller, "") != ownership.owner_key(wanted, ""))
    ):
        raise Failure("Conflict", f"{key} is controlled by {controller['kind']}/{controller['name']}")
    sync = ownership.sync_of(live)
    if sync and ownership.sync_manager(sync) != claim.manager:
        raise Failure("Conflict", f"{key} belongs to the sync '{sync}'; remove it from one of the two places")
    if is_ours or claim.inherit or ownership.applied_by(live, ownership.orphan_manager(claim.manager)):
        return False
    if any(
        each.get("manager") == ownership.creating_manager(claim.manager) for each in ownership.entries(live)
    ):
        return False
    if claim.manager != ownership.CHILDREN and ownership.is_made_by_kubernetes(live):
        return False
    if not claim.adopt:
        raise Failure(
            "NotOwned",
            f"{key} already exists and gitops-ctl did not make it; to take it over, pass --adopt or "
            f'annotate its spec with {well_known.ADOPT}: "true"',
        )
    return True


def _drifted(body: Object, sharing: Sharing) -> bool:
    live, manager = sharing.live, sharing.manager
    if ownership.has_lost_our_fields(live) or sharing.has_unwanted_fields(body):
        return True
    return fields.drifted(
        ignore.without_removed(sharing.rules, _without(body, *_UNMANAGED), live),
        live,
        sharing.ours,
        ownership.held_by_others(live, manager),
    )


def _template(workload: Object) -> object:
    return dig(workload, "spec", "template")


def _without(obj: Object, *names: str) -> Object:
    return {name: value for name, value in obj.items() if name not in names}
