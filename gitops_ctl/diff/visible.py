"""The differences of a change that may be shown: no bookkeeping, and nothing secret."""

from typing import Any

from gitops_ctl.api.kinds import FINALIZER_PREFIXES
from gitops_ctl.diff.fields import Field, Path, differences
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import SECRET
from gitops_ctl.model.changes import Change
from gitops_ctl.model.identity import Object
from gitops_ctl.model.redaction import MASK

_BOOKKEEPING = frozenset(
    (
        well_known.APPLIED,
        well_known.APP,
        well_known.IDENTITY,
        well_known.STALLED_REVISION,
        well_known.IGNORE,
        well_known.HOOK_RUN,
        well_known.CLEANUP_BY,
        well_known.CONTENT,
        well_known.TARGET_API,
        well_known.SYNC,
        well_known.AWAITS,
    )
)
_PUBLIC_MARKS = (well_known.ADOPT, well_known.PRUNE, well_known.REPLACE)
_UNSHOWN = ("kind", "status")


def visible_fields(change: Change) -> list[Field]:
    """The fields that a change creates or alters, with secret values masked."""
    if change.after is None:
        return []
    after = _meaningful(change.after)
    before = (
        _meaningful(change.before) if change.before else {"apiVersion": after["apiVersion"], "metadata": {}}
    )
    secret = change.key.group_kind == SECRET
    # Without a dry run, `after` lacks the server's defaults, which would all look removed.
    managed = change.before["metadata"].get("managedFields") if change.before and not change.checked else None
    return [
        Field(path, _masked(old, path, secret), _masked(new, path, secret))
        for path, old, new in differences(before, after)
        if new is not None or not managed or any(_is_set(each.get("fieldsV1"), path) for each in managed)
    ]


def _is_set(fields: Object | None, path: Path) -> bool:
    """Whether a manager wrote the field. A list's items are not told apart, which errs towards showing it."""
    if not fields or not path:
        return fields is not None
    if isinstance(path[0], str):
        return _is_set(fields.get(f"f:{path[0]}"), path[1:])
    return any(_is_set(item, path[1:]) for name, item in fields.items() if name != ".")


def _meaningful(obj: Object) -> Object:
    """The object without its identity, and without what the server or this tool keeps on it."""
    meta = obj["metadata"]
    kept: Object = {
        name: {key: value for key, value in marked.items() if key not in _BOOKKEEPING}
        for name in ("labels", "annotations")
        if (marked := meta.get(name))
    }
    if finalizers := meta.get("finalizers"):
        kept["finalizers"] = [name for name in finalizers if not str(name).startswith(FINALIZER_PREFIXES)]
    if owners := meta.get("ownerReferences"):
        kept["ownerReferences"] = [{k: v for k, v in owner.items() if k != "uid"} for owner in owners]
    body = {name: value for name, value in obj.items() if name not in _UNSHOWN}
    return body | {"metadata": {name: value for name, value in kept.items() if value}}


def _masked(value: Any, path: Path, secret: bool) -> Any:
    if value is None:
        return None
    if path[-1] == well_known.LAST_APPLIED:
        return MASK
    if isinstance(value, dict):
        return {key: _masked(inner, (*path, key), secret) for key, inner in value.items()}
    if not secret or _is_public(path):
        return value
    return MASK


def _is_public(path: Path) -> bool:
    """Whether a Secret's field may be shown. Other tools keep copies of the whole Secret in annotations."""
    if path[:2] == ("metadata", "annotations"):
        return path[-1] in _PUBLIC_MARKS
    return path[0] in ("apiVersion", "metadata", "type", "immutable")
