"""The JSON Patch operations for what an apply cannot do. Pure."""

from collections.abc import Iterator
from typing import Any

from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Object

Operation = dict[str, Any]


def pointer(*path: str) -> str:
    return "".join("/" + part.replace("~", "~0").replace("/", "~1") for part in path)


def expecting(live: Object, field: str) -> Operation:
    """Fails the patch unless this field of the metadata is as we saw it. An absent one equals null."""
    return {"op": "test", "path": pointer("metadata", field), "value": live["metadata"].get(field)}


def setting(field: str, value: Any) -> Operation:
    return {"op": "add", "path": pointer("metadata", field), "value": value}


def turning(old: Object, new: Object, *path: str) -> Iterator[Operation]:
    """The operations that turn `old` into `new`. Equal fields, such as the resourceVersion, get none."""
    for name in old | new:
        if name == "metadata" and not path:
            yield from turning(old[name], new[name], name)
        elif name not in new:
            yield {"op": "remove", "path": pointer(*path, name)}
        elif old.get(name) != new[name]:
            yield {"op": "add", "path": pointer(*path, name), "value": new[name]}


def removing_digest(obj: Object) -> Iterator[Operation]:
    """Removes the applied digest in a write that precedes an apply, so a crash between them is repaired."""
    if well_known.annotation(obj, well_known.APPLIED):
        yield {"op": "remove", "path": pointer("metadata", "annotations", well_known.APPLIED)}
