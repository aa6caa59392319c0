"""Objects whose own fields show that a revert would not bring back what their deletion destroys."""

from collections.abc import Collection, Iterator

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.api.known_kinds import BUILT_IN
from gitops_ctl.apply import ownership
from gitops_ctl.load.approvals import has_load_balancer
from gitops_ctl.load.helm_chart import keeps_random_values
from gitops_ctl.model.builtin import SECRET, SERVICE
from gitops_ctl.model.deletion import HoldCode, asks_for_approval
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import finalizers
from gitops_ctl.model.nested import dig
from gitops_ctl.prune.holds import Hold, few_of

_OF_THE_GARBAGE_COLLECTOR = ("foregroundDeletion", "orphan")
_ISSUED_BY_KUBERNETES = "kubernetes.io/service-account-token"  # deleting such a Secret is how it is revoked


def holds(obj: Object, disposable: Collection[str]) -> Iterator[Hold]:
    """`disposable` is `prune.disposable`."""
    key = Key.of(obj)
    if asks_for_approval(obj):
        yield Hold("it is annotated for Argo CD to ask before deleting it", code=HoldCode.ASKS_FOR_APPROVAL)
    if _may_stand_for_data(key, disposable):
        if names := [name for name in finalizers(obj) if name not in _OF_THE_GARBAGE_COLLECTOR]:
            reason = f"its finalizer {few_of(map(str, names))} may delete data outside the cluster"
            yield Hold(reason, code=HoldCode.FOREIGN_FINALIZER)
    elif key.group_kind == SERVICE and (found := addresses(obj)):
        yield Hold(f"its load balancer would lose the address {few_of(found)}", code=HoldCode.HAS_ADDRESS)
    elif key.group_kind == SECRET and (names := _foreign_keys(obj)):
        yield Hold(f"it has keys that Git did not write: {few_of(names)}", code=HoldCode.FOREIGN_KEYS)


def condition(obj: Object, disposable: Collection[str]) -> str | None:
    """For an object as Git has it: what its copy in the cluster may have that holds it."""
    key = Key.of(obj)
    if _may_stand_for_data(key, disposable):
        return "if an operator has put a finalizer on it"
    if key.group_kind == SERVICE and has_load_balancer(obj):
        return "if its load balancer has an address"
    if keeps_random_values(key):
        return "if a volume claim that no pod uses is left in its namespace"
    if key.group_kind == SECRET and obj.get("type") != _ISSUED_BY_KUBERNETES:
        data = obj.get("data")
        return (
            None if isinstance(data, dict) and data and all(data.values()) else "if something has filled it"
        )
    return None


def _may_stand_for_data(key: Key, disposable: Collection[str]) -> bool:
    kind = key.group_kind
    return (
        kind not in BUILT_IN
        and kind not in KINDS
        and key.kind not in disposable
        and str(kind) not in disposable
    )


def addresses(service: Object) -> list[str]:
    ingress = dig(service, "status", "loadBalancer", "ingress") or ()
    return [str(address) for each in ingress if (address := dig(each, "ip") or dig(each, "hostname"))]


def _foreign_keys(secret: Object) -> list[str]:
    sync = ownership.sync_of(secret)
    if sync is None or secret.get("type") == _ISSUED_BY_KUBERNETES:
        return []
    written = dig(ownership.applied_by(secret, ownership.sync_manager(sync)), "f:data") or {}
    return sorted(name for name in secret.get("data") or () if f"f:{name}" not in written)
