"""Telling a controller's additions to an atomic map or list from a change of it. Pure.

An atomic value has one owner, so a controller that adds to it takes all of it. If the live value has more
than Git's, either the controller added that or Git dropped it. To tell which, each apply stores a short
digest of every value that may be atomic, after the object's own digest in the `applied` annotation.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from gitops_ctl.apply.field_paths import Path
from gitops_ctl.apply.sensitive import is_sensitive
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import CRD
from gitops_ctl.model.identity import GroupKind, Object, digest

SEPARATOR = "+"

_WIDTH = 8
_MOST_RECORDED = 32


def extends(live: Any, wanted: Any) -> bool:
    """Whether `live` has all that is wanted, in the same order."""
    if isinstance(wanted, dict):
        return isinstance(live, dict) and all(extends(live.get(k), v) for k, v in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        remaining = iter(live)
        return all(any(extends(found, item) for found in remaining) for item in wanted)
    return wanted is None or bool(wanted == live)


def with_value_digests(kind: GroupKind, body: Object, declared: Object) -> Object:
    """The body, with the digests of the values that Git has in `declared`. One read back keeps its own."""
    applied = well_known.annotation(body, well_known.APPLIED)
    if not applied or SEPARATOR in applied or kind == CRD:
        return body
    found = "".join(islice(_digests(kind, declared, ()), _MOST_RECORDED))
    return well_known.annotated(body, {well_known.APPLIED: f"{applied}{SEPARATOR}{found}"}) if found else body


def was_applied(live: Object, path: Path, value: Any) -> bool:
    """Whether Git had this value at the last apply."""
    stored = (well_known.annotation(live, well_known.APPLIED) or "").partition(SEPARATOR)[2]
    return _digest(path[-1][2:], value) in {stored[at : at + _WIDTH] for at in range(0, len(stored), _WIDTH)}


def _digest(name: str, value: Any) -> str:
    return digest([name, value])[:_WIDTH]


def _digests(kind: GroupKind, parent: Object, path: Path) -> Iterator[str]:
    """Of lists and selectors. No other map of a built-in kind is both atomic and shared in practice."""
    for name, value in parent.items():
        if name == "metadata" or not value or not isinstance(value, dict | list):
            continue
        if name == "webhooks" and not path and isinstance(value, list):
            for webhook in value:
                yield from _digests(kind, webhook if isinstance(webhook, dict) else {}, ("f:webhooks",))
        elif isinstance(value, dict) and not name.lower().endswith("selector"):
            yield from _digests(kind, value, (*path, f"f:{name}"))
        elif not is_sensitive(kind, (*path, f"f:{name}")):
            yield _digest(name, value)
