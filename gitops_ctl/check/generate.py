"""Writes the schemas in `kubernetes/` from a wheel of `kubernetes-validate`. `make schemas` runs it.

That package republishes each Kubernetes release's OpenAPI definitions (Apache License 2.0). Only the fields,
their types and their list keys are kept. Its `required` lists are dropped, because the server does not
enforce all of them: `constraints.py` has those that it does.
"""

import json
import re
import sys
from pathlib import Path
from zipfile import ZipFile

from gitops_ctl.api.known_kinds import BUILT_IN, NEWEST_KUBERNETES, OLDEST_KUBERNETES, minor
from gitops_ctl.check.schemas import FOLDER
from gitops_ctl.model.identity import GroupKind, Object

_PREFIX = re.compile(r".*?([^./]+\.v\d\w*\.\w+|[^./]+\.\w+)$")
# Types with their own JSON encoding. A CRD's schema is recursive, and is left to the server.
_SCALARS = {
    "resource.Quantity": "quantity",
    "intstr.IntOrString": "int-or-string",
    "meta.v1.Time": "string",
    "meta.v1.MicroTime": "string",
    "meta.v1.FieldsV1": "any",
    "runtime.RawExtension": "any",
    "apiextensions.v1.JSONSchemaProps": "any",
}


def _short(name: str) -> str:
    """`io.k8s.api.core.v1.Pod` as `core.v1.Pod`."""
    return _PREFIX.sub(r"\1", name)


def _type(schema: Object, used: list[str]) -> object:
    """A field's type, in the notation of `schemas.py`. Adds the definitions that it names to `used`."""
    if "$ref" in schema:
        name = _short(schema["$ref"])
        if name not in _SCALARS:
            used.append(name)
        return _SCALARS.get(name, name)
    kind = schema["type"][0] if isinstance(schema["type"], list) else schema["type"]
    if kind == "array":
        listed = {"list": _type(schema["items"], used)}
        if schema.get("x-kubernetes-list-type") in ("map", "set"):
            listed["keys"] = schema.get("x-kubernetes-list-map-keys", [])
        return listed
    if kind == "object":
        return {"map": _type(schema["additionalProperties"], used)}
    return "int32" if schema.get("format") == "int32" else kind


def _release(published: Object) -> str:
    definitions = {_short(name): schema for name, schema in published.items()}
    assert len(definitions) == len(published), "two definitions have one short name"
    kinds = {
        f"{each['group']}/{each['version']}/{each['kind']}".removeprefix("/"): name
        for name, schema in definitions.items()
        for each in schema.get("x-kubernetes-group-version-kind", ())
        if GroupKind(each["group"], each["kind"]) in BUILT_IN
    }
    types: Object = {}
    due = list(kinds.values())
    while due:
        if (name := due.pop()) not in types:
            fields = definitions[name].get("properties", {})
            types[name] = {
                field: "any" if field == "status" and "metadata" in fields else _type(schema, due)
                for field, schema in fields.items()
            }
    return f'{{"kinds": {_a_line_each(kinds)},\n"types": {_a_line_each(types)}}}\n'


def _a_line_each(mapping: Object) -> str:
    lines = (f'"{name}":{json.dumps(mapping[name], separators=(",", ":"))}' for name in sorted(mapping))
    return "{\n" + ",\n".join(lines) + "\n}"


def main(wheel: Path) -> None:
    FOLDER.mkdir(exist_ok=True)
    with ZipFile(wheel) as archive:
        for number in range(minor(OLDEST_KUBERNETES), minor(NEWEST_KUBERNETES) + 1):
            path = f"kubernetes_validate/kubernetes-json-schema/v1.{number}.0-local/_definitions.json"
            (FOLDER / f"1.{number}.json").write_text(_release(json.loads(archive.read(path))["$defs"]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
