"""What deleting one object would take with it, and the holds that follow from that."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from gitops_ctl.model.builtin import CRD, NAMESPACE, VOLUME, VOLUME_CLAIM
from gitops_ctl.model.deletion import HoldCode, is_kept
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.prune.holds import Hold, some_of


class Impact(NamedTuple):
    """The evidence about one deletion. `sync` gathers it from the cluster, and `diff` from two commits."""

    obj: Object
    contents: Sequence[Object] = ()  # what is in a Namespace, or the instances of a CRD
    by_products: Sequence[Object] = ()  # further contents, which Kubernetes or an owner beside them has made
    owned: Sequence[Object] = ()  # the volumes, Namespaces and CRDs that the garbage collector would delete
    pods: Sequence[Sequence[Key]] = ()  # each running pod that needs it, followed by the pod's controllers
    holds: Sequence[Hold] = ()  # from the controller of the object's kind, or for a gap in the evidence

    @property
    def volumes(self) -> list[Key]:
        keys = map(Key.of, (*self.contents, *self.owned))
        return [key for key in keys if key.group_kind in (VOLUME, VOLUME_CLAIM)]

    def with_holds(self, *holds: Hold) -> "Impact":
        return self._replace(holds=[*self.holds, *holds])


class Fates(NamedTuple):
    """What a pruning pass has decided so far about other objects."""

    is_going: Callable[[Object], bool] = lambda obj: False  # it is being pruned too, itself or with its spec
    is_approved: Callable[[Key], bool] = lambda key: False
    protection: Callable[[Object], str | None] = lambda obj: None  # why it stays, whatever is approved

    def veto(self, dependents: Iterable[Object]) -> Hold | None:
        """The hold that no approval lifts, if one of the dependents has to stay."""
        for obj in dependents:
            if reason := "it must not be pruned" if is_kept(obj) else self.protection(obj):
                return vetoed_by(Key.of(obj), reason)
        return None


def vetoed_by(dependent: Key, why: str) -> Hold:
    reason = f"{dependent} would go with it, and {why}"
    return Hold(reason, approvable=False, code=HoldCode.PROTECTED_DEPENDENT)


def waiting_for(objects: Iterable[Object], why: str = "", *, temporary: bool = True) -> Hold:
    reason = f"it waits for {some_of(objects)} to go{why}"
    return Hold(reason, approvable=False, temporary=temporary, code=HoldCode.WAITING)


def defined_by(obj: Object) -> GroupKind | None:
    """The kind that the object defines, if it is a CRD."""
    return GroupKind.defined_by(obj) if Key.of(obj).group_kind == CRD else None


def objections(impact: Impact, fates: Fates) -> list[Hold]:
    return [*(hold for rule in _RULES for hold in rule(impact, fates)), *impact.holds]


def _namespace(impact: Impact, fates: Fates) -> Iterator[Hold]:
    """Deleting a Namespace deletes all that is in it."""

    def is_lost(obj: Object) -> bool:
        key = Key.of(obj)
        return not fates.is_going(obj) or (key.group_kind == VOLUME_CLAIM and not fates.is_approved(key))

    if Key.of(impact.obj).group_kind != NAMESPACE:
        return
    if veto := fates.veto([*impact.contents, *impact.by_products]):
        yield veto
    elif lost := list(filter(is_lost, impact.contents)):
        yield Hold(f"it holds {some_of(lost)}", code=HoldCode.NOT_EMPTY)


def _crd(impact: Impact, fates: Fates) -> Iterator[Hold]:
    """Deleting a CRD deletes every instance of it."""
    if Key.of(impact.obj).group_kind != CRD or not impact.contents:
        return
    if staying := [each for each in impact.contents if not fates.is_going(each)]:
        yield fates.veto(staying) or Hold(f"it has instances: {some_of(staying)}", code=HoldCode.NOT_EMPTY)
    else:
        yield waiting_for(impact.contents)


def _data(impact: Impact, fates: Fates) -> Iterator[Hold]:
    """A revert brings back an object, but not the data that it held."""
    if Key.of(impact.obj).group_kind in (VOLUME, VOLUME_CLAIM):
        yield Hold("it holds data", code=HoldCode.HOLDS_DATA)
    elif impact.owned:
        yield fates.veto(impact.owned) or Hold(f"it owns {some_of(impact.owned)}", code=HoldCode.HOLDS_DATA)


_RULES = (_namespace, _crd, _data)
