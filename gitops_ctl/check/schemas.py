"""The JSON Schema of each built-in kind, in each Kubernetes release from the oldest we ship to the newest.

A release's file maps each `apiVersion/Kind` to a type, and each type to its fields. A field's type is a
scalar's name, another type's name, `{"map": type}` or `{"list": type}`. A list's `keys` are the fields that
identify an item, and are empty for a set.
"""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from gitops_ctl.api.known_kinds import NEWEST_KUBERNETES, OLDEST_KUBERNETES, minor
from gitops_ctl.model.identity import GroupKind, Object

FOLDER = Path(__file__).with_name("kubernetes")
RELEASES = range(minor(OLDEST_KUBERNETES), minor(NEWEST_KUBERNETES) + 1)
UNIQUE_BY = "x-unique-by"  # on a list's schema: its `keys`

_SCALARS: dict[str, Object] = {
    "any": {},
    **{name: {"type": name} for name in ("string", "boolean", "integer", "number")},
    "int32": {"type": "integer", "minimum": -(2**31), "maximum": 2**31 - 1},
    "int-or-string": {"type": ["integer", "string"]},
    "quantity": {
        "type": ["number", "string"],
        "pattern": r"^\s*[-+]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?\s*$",
        "minLength": 1,
        "x-expects": "a quantity, such as 2, 500m, 256Mi or 1.5Gi",
    },
}


class KubernetesRelease:
    def __init__(self, number: int) -> None:
        content = msgspec.json.decode((FOLDER / f"1.{number}.json").read_bytes())
        self.number = number
        self.kinds: dict[str, str] = content["kinds"]
        self._types: dict[str, Object] = content["types"]
        self._schemas = dict(_SCALARS)

    def __str__(self) -> str:
        return f"Kubernetes 1.{self.number}"

    def versions(self, kind: GroupKind) -> list[str]:
        """The API versions that have this kind, the most stable first."""
        found = (each.rpartition("/") for each in self.kinds)
        versions = [v for v, _, name in found if name == kind.kind and v.rpartition("/")[0] == kind.group]
        return sorted(versions, key=lambda v: ("alpha" not in v, "beta" not in v, v), reverse=True)

    def schema(self, notation: Any) -> Object:
        """A type's schema, with no `$ref`. An object's `title` names its type, as in `core.Pod`."""
        if isinstance(notation, dict) and "map" in notation:
            null = {"default": ""} if notation["map"] == "string" else {}
            return {"type": "object", "additionalProperties": self.schema(notation["map"]) | null}
        if isinstance(notation, dict):
            keys = {UNIQUE_BY: notation["keys"]} if "keys" in notation else {}
            return {"type": "array", "items": self.schema(notation["list"]), **keys}
        if notation not in self._schemas:
            from gitops_ctl.check.constraints import constrained  # rendering a chart needs only `kinds`

            self._schemas[notation] = {}  # a type that contains itself is checked only at the top
            group, _, name = notation.split(".")
            fields = {field: self.schema(each) for field, each in self._types[notation].items()}
            plain = {"type": "object", "properties": fields, "additionalProperties": False}
            self._schemas[notation] = constrained({"title": f"{group}.{name}", **plain})
        return self._schemas[notation]


_numbered = cache(KubernetesRelease)


def release(version: str | None) -> KubernetesRelease:
    """The release of a version such as "1.34", or the nearest one that we ship. None is the newest."""
    return _numbered(max(RELEASES[0], min(minor(version or NEWEST_KUBERNETES), RELEASES[-1])))


def api_versions(version: str | None) -> list[str]:
    """What a default cluster serves, as `group/version` and `group/version/Kind`. Only stable APIs are on."""
    stable = [each for each in release(version).kinds if "alpha" not in each and "beta" not in each]
    return sorted({*stable, *(each.rpartition("/")[0] for each in stable)})
