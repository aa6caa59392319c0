"""Sharing equal parts of objects' managedFields, which would otherwise be most of a cache's memory."""

from functools import lru_cache

import msgspec

from gitops_ctl.model.identity import Object

_encode = msgspec.json.Encoder().encode
_shared = lru_cache(maxsize=4096)(msgspec.json.decode)


def with_shared_fields(obj: Object) -> Object:
    """Changes a freshly decoded object in place, and returns it."""
    for entry in obj["metadata"].get("managedFields") or ():
        fields = entry.get("fieldsV1") or {}
        if "f:ownerReferences" not in fields.get("f:metadata", ()):
            entry["fieldsV1"] = _shared(_encode(fields))
            continue
        # An owner's UID is a key there, so only the parts beside it are equal across objects.
        for parts in (fields["f:metadata"], fields):
            for name in parts.keys() - {"f:metadata", "f:ownerReferences"}:
                parts[name] = _shared(_encode(parts[name]))
    return obj
