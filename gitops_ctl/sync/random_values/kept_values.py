"""Deciding which of a chart's random values stay, which are new, and which change has to be refused. Pure."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct

from gitops_ctl.load.sources.probe import RANDOM, SALTED, decoded
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.sync.random_values.fields import RandomField, encoded

_SHORTEST_SHARED = 6  # shorter values can be equal by chance


class Kept(Struct, omit_defaults=True):
    """What one field was given. Clusters store these as JSON, so the form must not change."""

    basis: str
    holes: dict[str, str] | None = None
    value: Any = None  # of a field with no holes


class Decision(NamedTuple):
    values: dict[str, Any]  # by the field's name
    kept: dict[str, Kept]  # to store


class Refused(Exception):
    def __init__(self, field: RandomField, why: str) -> None:
        super().__init__(f"{field.name} {why}; set the random value in the chart's values, in a SOPS file")


def decide(
    fields: Sequence[RandomField],
    bodies: Mapping[Key, Object],
    stored: Mapping[str, Kept],
    live: Mapping[Key, Object | None],
    now: datetime,
) -> Decision:
    """`live` needs only the objects that have a field which is not stored. Raises Refused."""
    with_holes = [field for field in fields if field.holes is not None]
    known = {
        field.name: _known_holes(field, stored.get(field.name), field.value_in(live.get(field.key)))
        for field in with_holes
    }
    fresh = {field.name: field.holes or {} for field in with_holes}
    _share(known, fresh)
    renewed = _renew_certificates(known, fresh, now)
    keeps_any = any(value != fresh[name][hole] for name in known for hole, value in known[name].items())

    values, kept = decision = Decision({}, {})
    for field in with_holes:
        new = fresh[field.name].keys() - known[field.name].keys()
        if keeps_any and any(map(_hashes_random, new)):
            raise Refused(field, "now needs a hash of a random value that the cluster already has")
        holes = fresh[field.name] | known[field.name]
        values[field.name], kept[field.name] = field.filled(holes), Kept(field.basis, holes)
    must_roll = renewed or _changes_fixed_data(fields, bodies, live)
    for field in fields:
        if field.holes is None:
            found = field.value_in(live.get(field.key))
            value = _computed(field, stored.get(field.name), found, must_roll=must_roll, keeps_any=keeps_any)
            values[field.name], kept[field.name] = value, Kept(field.basis, value=value)
    return decision


def _changes_fixed_data(
    fields: Sequence[RandomField], bodies: Mapping[Key, Object], live: Mapping[Key, Object | None]
) -> bool:
    """Whether a live Secret or ConfigMap gets a real change, for which no stored basis can vouch."""
    random = {(field.key, field.path): field for field in fields}
    for key, obj in live.items():
        old, new = (each.get("data") or {} for each in (obj or bodies[key], bodies[key]))
        for name, value in new.items() if obj else ():
            field = random.get((key, ("data", name)))
            if not (field.fits(old.get(name)) if field else old.get(name) == value):
                return True
    return False


def _hashes_random(hole: str) -> bool:
    return hole.startswith(SALTED) and RANDOM.encode().hex() in hole


def _known_holes(field: RandomField, stored: Kept | None, live: Any) -> dict[str, str]:
    wanted = field.holes or {}
    if stored is None and not live:
        return {}
    old = stored.holes if stored else field.holes_in(live)
    if old is None:
        raise Refused(field, "has changed, and the random value in the cluster cannot be told from the rest")
    if stored is None:  # a live hash may be of another password; one of a fixed password can be made again
        old = {
            name: each for name, each in old.items() if not name.startswith(SALTED) or _hashes_random(name)
        }
    known = {name: old[name] for name in wanted if name in old}
    lost, new = (
        [name for name in one if name not in other and not name.startswith(SALTED)]
        for one, other in ((old, wanted), (wanted, old))
    )
    if len(lost) == len(new) == len(old) == len(wanted) == 1:
        return {new[0]: old[lost[0]]}
    if lost and new:
        raise Refused(field, "has changed so that its random values cannot be put back in their places")
    return known


def _share(known: dict[str, dict[str, str]], fresh: Mapping[str, Mapping[str, str]]) -> None:
    """Where the chart prints one value twice, a hole that is new gets what the other one keeps."""
    instead: dict[str, str] = {}
    for name, holes in known.items():
        for hole, value in holes.items():
            new = fresh[name][hole]
            instead |= {decoded(new) or "": decoded(value) or "", encoded(new): encoded(value), new: value}
    for name, holes in known.items():
        for hole, new in fresh[name].items():
            if hole not in holes and len(new) >= _SHORTEST_SHARED and instead.get(new):
                holes[hole] = instead[new]


def _renew_certificates(
    known: dict[str, dict[str, str]], fresh: Mapping[str, Mapping[str, str]], now: datetime
) -> bool:
    """Forgets the certificates and keys that must be replaced. Whether there were any."""
    pems = {
        (name, hole): (new, known[name].get(hole))
        for name, holes in fresh.items()
        for hole, new in holes.items()
        if "-----BEGIN " in (decoded(new) or new)
    }
    if not any(old and old != new for new, old in pems.values()):
        return False
    from gitops_ctl.sync.random_values.certificates import to_renew

    renewed = to_renew(pems, now)
    for name, hole in renewed:
        known[name].pop(hole, None)
    return bool(renewed)


def _computed(field: RandomField, stored: Kept | None, live: Any, *, must_roll: bool, keeps_any: bool) -> Any:
    """The value of a field such as a checksum. In an annotation it only has to change at the right time."""
    if field.is_annotation and (must_roll or (stored and stored.basis != field.basis)):
        return field.fresh
    if stored and stored.basis != field.basis:
        raise Refused(field, "has changed, and is computed from a random value")
    if stored or live is not None:
        return stored.value if stored else live
    if keeps_any and not field.is_annotation:
        raise Refused(field, "is new, and may be computed from a random value that the cluster already has")
    return field.fresh
