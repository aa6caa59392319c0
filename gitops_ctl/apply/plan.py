"""The one decision about an object: given what is wanted and what is there, which write, if any. Pure."""

from dataclasses import dataclass

from gitops_ctl.apply import fields, ownership
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.model.metadata import is_terminating, with_metadata
from gitops_ctl.runtime.errors import Failure, Waiting

_WORKLOADS = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")
_UNMANAGED = ("apiVersion", "kind", "status")


@dataclass(frozen=True, slots=True)
class Claim:
    """Who wants an object, and how far it may go to get it."""

    manager: str
    adopt: bool = False
    replace: bool = False
    recreate: bool = False  # any change replaces it, so that it runs again
    inherit: bool = False  # it is the child of a spec that this manager is about to prune
    secrets: tuple[str, ...] = ()  # to mask in errors


@dataclass(frozen=True, slots=True)
class Step:
    key: Key
    body: Object
    manager: str
    live: Object | None
    managed_fields: list[Object] | None = None  # to set before the apply
    drift: bool = False
    adopted: bool = False

    def changes_hands(self) -> bool:
        """Whether an existing object is adopted, or becomes a spec's child."""
        gains_owner = (
            self.live and ownership.controller_of(self.body) and not ownership.controller_of(self.live)
        )
        return self.adopted or bool(gains_owner)

    def outcome(self) -> Object:
        """What the write leaves of an existing object, before defaults."""
        result: Object = fields.merged(self.body, *self._present())
        return result

    def needs_rewrite(self) -> bool:
        """An apply leaves null where it empties a map or a list. Only built-in kinds take that."""
        may_be_custom = "." in self.key.group
        return bool(self.live and may_be_custom and fields.hollows(self.body, *self._present()))

    def _present(self) -> tuple[Object, fields.Fields | None, fields.Fields]:
        assert self.live is not None
        live = with_metadata(self.live, managedFields=self.managed_fields or ownership.entries(self.live))
        return live, ownership.applied_by(live, self.manager), ownership.held_by_others(live, self.manager)


def with_digest(desired: Object, fingerprint: str = "") -> Object:
    """The object with the mark by which a later run sees, with no request, that it was applied."""
    return well_known.annotated(desired, {well_known.APPLIED: fingerprint or digest(desired)})


def is_current(desired: Object, live: Object | None) -> bool:
    return live is not None and applied_digest(live) == applied_digest(desired)


def applied_digest(obj: Object) -> str | None:
    return well_known.annotation(obj, well_known.APPLIED)


def app_of(obj: Object) -> str | None:
    """The digest leaves the app out, so that a Job whose file moves to another app does not run again."""
    return well_known.annotation(obj, well_known.APP)


def plan(
    desired: Object, live: Object | None, claim: Claim, *, autoscaled: bool = False, was_ours: bool = False
) -> Step | None:
    """`desired` is stamped. `was_ours` vouches for an object from which an edit took our every field."""
    key = Key.of(desired)
    body = desired
    if key.kind == "ClusterRole" and desired.get("aggregationRule"):  # Kubernetes writes its rules
        body = _without(body, "rules")
    if live is None:
        return Step(key, body, claim.manager, None)
    ours = ownership.applied_by(live, claim.manager)
    if is_terminating(live):
        raise Waiting("Terminating", f"{key} is being deleted, and will be created again once it is gone")
    adopted = _check_claim(key, desired, live, claim, ours is not None or was_ours)

    spec = body.get("spec")
    keeps_count = isinstance(spec, dict) and (
        autoscaled or (key.kind in _WORKLOADS and spec.get("replicas") is None)
    )
    if keeps_count:
        body = {**body, "spec": _without(body["spec"], "replicas")}
    current = is_current(desired, live)

    def takes(entry: Object) -> bool:
        if ours is None:
            return ownership.is_predecessor(entry) or ownership.is_applied_by(entry, ownership.CHILDREN)
        return ownership.is_hand_edit(entry)

    # An apply that drops a count it owns resets it to 1, so the count is disowned first.
    left_alone = ownership.REPLICAS if keeps_count else {}
    if (
        current
        and app_of(live) == app_of(desired)
        and ours is not None
        and not _drifted(body, live, claim.manager, left_alone)
    ):
        return None
    managed_fields = ownership.reassigned(live, claim.manager, takes, left_alone)
    drift = current and not adopted and app_of(live) == app_of(desired)
    return Step(key, body, claim.manager, live, managed_fields, drift=drift, adopted=adopted)


def _check_claim(key: Key, desired: Object, live: Object, claim: Claim, is_ours: bool) -> bool:
    """Whether writing is an adoption. Raises where it would be theft."""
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
    if not claim.adopt:
        raise Failure(
            "NotOwned",
            f"{key} already exists and gitops-ctl did not make it; to take it over, pass --adopt or "
            f'annotate its spec with {well_known.ADOPT}: "true"',
        )
    return True


def _drifted(body: Object, live: Object, manager: str, left_alone: fields.Fields) -> bool:
    return ownership.has_hand_edits(live, left_alone) or fields.drifted(
        _without(body, *_UNMANAGED),
        live,
        ownership.applied_by(live, manager),
        ownership.held_by_others(live, manager),
    )


def _without(obj: Object, *names: str) -> Object:
    return {name: value for name, value in obj.items() if name not in names}
