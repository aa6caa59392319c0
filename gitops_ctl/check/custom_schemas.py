"""Turns a CRD's OpenAPI schema into JSON Schema that accepts what the API server accepts.

CEL rules and `format` are left to the server.
"""

from functools import lru_cache
from typing import Any

from gitops_ctl.check.schemas import UNIQUE_BY
from gitops_ctl.model.identity import Object
from gitops_ctl.model.nested import dig

# Only these are copied, so that no CRD can make the validator fetch a `$ref`.
_COPIED = (
    *("type", "enum", "required", "default", "minimum", "maximum"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
)
_KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
_HEADER: Object = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}}


def served_versions(crd: Object) -> dict[str, Any]:
    """The OpenAPI schema of each version that the CRD serves."""
    versions = dig(crd, "spec", "versions")
    return {
        str(dig(each, "name")): dig(each, "schema", "openAPIV3Schema")
        for each in (versions if isinstance(versions, list) else ())
        if dig(each, "served")
    }


def object_schema(open_api: Any, metadata: Object) -> Object:
    """The schema of a whole custom resource. `metadata` is the schema of ObjectMeta."""
    schema = _converted(open_api)
    schema["properties"] = {**schema.get("properties", {}), **_HEADER, "metadata": metadata}
    schema["required"] = [each for each in schema.get("required", ()) if each != "status"]  # never applied
    return schema


def _converted(given: Any, *, structural: bool = True) -> Object:
    """Inside `allOf` and its like, a schema is not structural: it tests values, and declares no fields."""
    if not isinstance(given, dict):
        return {}
    schema = {name: given[name] for name in _COPIED if given.get(name) is not None}
    for side in ("Minimum", "Maximum"):
        if given.get(f"exclusive{side}") and side.lower() in schema:
            schema[f"exclusive{side}"] = schema.pop(side.lower())
    if isinstance(given.get("pattern"), str) and _compiles(given["pattern"]):
        schema["pattern"] = given["pattern"]
    if given.get("x-kubernetes-int-or-string"):
        schema["type"] = ["integer", "string"]
    if given.get("nullable"):
        schema["x-nullable"] = True
        if "type" in schema:
            schema["type"] = [
                *([schema["type"]] if isinstance(schema["type"], str) else schema["type"]),
                "null",
            ]
        if isinstance(schema.get("enum"), list):
            schema["enum"] = [*schema["enum"], None]
    if isinstance(fields := given.get("properties"), dict):
        schema["properties"] = {
            name: _converted(each, structural=structural) for name, each in fields.items()
        }
    if given.get("x-kubernetes-embedded-resource"):
        schema["properties"] = {**schema.get("properties", {}), **_HEADER, "metadata": {"type": "object"}}
    if isinstance(values := given.get("additionalProperties"), dict):
        schema["additionalProperties"] = _converted(values, structural=structural)
    elif structural and isinstance(fields, dict) and fields and not values and not given.get(_KEEPS_UNKNOWN):
        schema["additionalProperties"] = False
    if "items" in given:
        schema["items"] = _converted(given["items"], structural=structural)
    if given.get("x-kubernetes-list-type") in ("map", "set"):
        schema[UNIQUE_BY] = given.get("x-kubernetes-list-map-keys") or []
    return schema | _alternatives(given)


def _alternatives(given: Object) -> Object:
    """`oneOf` is read as `anyOf`, and `not` is dropped, where they rest on a `format` that we do not test."""
    found: Object = {}
    for name in ("allOf", "anyOf", "oneOf"):
        if isinstance(given.get(name), list) and given[name]:
            loose = name == "oneOf" and "'format'" in repr(given[name])
            found["anyOf" if loose else name] = [_converted(each, structural=False) for each in given[name]]
    if isinstance(given.get("not"), dict) and "'format'" not in repr(given["not"]):
        found["not"] = _converted(given["not"], structural=False)
    return found


@lru_cache(maxsize=1024)
def _compiles(pattern: str) -> bool:
    """Go's regular expressions have a few forms that the validator's lack. Such a pattern is not checked."""
    import jsonschema_rs

    try:
        jsonschema_rs.Draft7Validator({"pattern": pattern}, pattern_options=jsonschema_rs.RegexOptions())
    except ValueError:
        return False
    return True
