"""Says a JSON Schema validator's errors in plain words, with the likely fix. No message quotes a value."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from gitops_ctl.api.hints import closest, did_you_mean
from gitops_ctl.model.diagnostics import FieldPath, Problem
from gitops_ctl.model.identity import Object

_EXPECTED = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}
_FOUND = {
    dict: "a mapping",
    list: "a list",
    str: "text",
    bool: "a boolean",
    float: "a fraction",
    int: "a number",
}
_BOUNDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be above {}",
    "exclusiveMaximum": "must be below {}",
    "minLength": "must have at least {} characters",
    "maxLength": "must have at most {} characters",
    "minItems": "must have at least {} items",
    "maxItems": "must have at most {} items",
    "minProperties": "must have at least {} fields",
    "maxProperties": "must have at most {} fields",
}
_MOST_LISTED = 8


def explained(errors: Iterable[Any], root: Object, obj: Object) -> list[Problem]:
    """One problem for each faulty field. Errors that only follow from another are left out."""
    found: dict[tuple[FieldPath, bool], Problem] = {}
    explains: set[FieldPath] = set()  # objects with an unknown field, and values of the wrong type
    misspelt: set[FieldPath] = set()
    for error in sorted(errors, key=lambda each: each.kind.name not in ("additionalProperties", "type")):
        path, value, schemas = _followed(error.instance_path, obj, root)
        *steps, keyword = error.schema_path
        schema: Any = root
        for step in steps:
            schema = schema[int(step) if isinstance(schema, list) else str(step)]
        if keyword == "additionalProperties":
            problems = [_unknown(path, name, value, schemas) for name in error.kind.unexpected]
            misspelt.update(
                (*path, closest(name, schema["properties"]) or "") for name in error.kind.unexpected
            )
            explains.add(path)
        elif keyword == "required":
            missing = (*path, error.kind.property)
            problems = [] if missing in misspelt else [Problem(missing, f"`{missing[-1]}` is required")]
        elif error.kind.name == "propertyNames":
            name = error.kind.error.instance
            problems = [Problem((*path, name), f"this key must be {schema['x-expects']}", of_key=True)]
        elif "x-message" in schema:
            at = (*path, schema["x-at"]) if schema.get("x-at") else path
            problems = [] if path in explains else [Problem(at, schema["x-message"])]
        else:
            if keyword == "type":
                explains.add(path)
            problems = [Problem(path, *_about_value(_named(path), keyword, schema, value))]
        for problem in problems:
            found.setdefault((problem.path, problem.of_key), problem)
    return list(found.values())


def _followed(steps: list[str | int], value: Any, schema: Object) -> tuple[FieldPath, Any, list[Object]]:
    """The path, its value, and each schema on the way. The validator gives a key of digits as a number."""
    path: list[str | int] = []
    schemas = [schema]
    for step in steps:
        if isinstance(value, list):
            schema = schema.get("items") or {}
        else:
            step = next(name for name in value if name == step or (name.isdecimal() and int(name) == step))
            schema = schema.get("properties", {}).get(step) or schema.get("additionalProperties") or {}
        value = value[step]
        path.append(step)
        schemas.append(schema)
    return tuple(path), value, schemas


def _named(path: FieldPath) -> str:
    if not path:
        return "this object"
    return f"an item of {_named(path[:-1])}" if isinstance(path[-1], int) else f"`{path[-1][:80]}`"


def _unknown(path: FieldPath, name: str, parent: Object, schemas: list[Object]) -> Problem:
    fields = schemas[-1]["properties"]
    hint = did_you_mean(name, fields.keys() - parent.keys()) or next(_elsewhere(name, path, schemas), "")
    if not hint and len(fields) <= _MOST_LISTED:
        hint = f"the fields here are {', '.join(fields)}"
    where = f" in {_named(path)}" if path else ""
    return Problem((*path, name), f"unknown field `{name[:80]}`{where}", hint, of_key=True)


def _elsewhere(name: str, path: FieldPath, schemas: list[Object]) -> Iterator[str]:
    """Hints for a field that is indented too far, or not far enough."""
    for depth in range(len(path) - 1, max(len(path) - 4, -1), -1):
        if name in schemas[depth].get("properties", ()):
            yield f"indent it less: it belongs in {_named(path[:depth])}"
    level = [("", schemas[-1])]
    for _ in range(2):
        level = [
            (f"{above}.{field}".removeprefix("."), each.get("items", each))
            for above, schema in level
            for field, each in schema.get("properties", {}).items()
            if field != "ephemeralContainers"
        ]
        yield from (f"indent it under `{at}`" for at, schema in level if name in schema.get("properties", ()))


def _about_value(subject: str, keyword: str, schema: Object, value: Any) -> tuple[str, str]:
    limit = schema[keyword]
    if keyword == "type":
        names = [each for each in ([limit] if isinstance(limit, str) else limit) if each != "null"]
        expected = " or ".join(_EXPECTED[each] for each in names)
        return f"{subject} must be {expected}, not {_FOUND.get(type(value), 'empty')}", _type_hint(
            names, value
        )
    if keyword == "enum":
        choices = [str(each) for each in limit if each not in ("", None)]
        return f"{subject} must be one of {', '.join(choices[:30])}", did_you_mean(value, choices)
    if keyword in ("minLength", "minItems", "minProperties") and limit == 1:
        return f"{subject} must not be empty", ""
    if keyword in _BOUNDS:
        return f"{subject} {_BOUNDS[keyword].format(limit)}", schema.get("x-hint", "")
    if "x-expects" in schema:
        return f"{subject} must be {schema['x-expects']}", ""
    if keyword == "pattern":
        return f"{subject} must match `{limit[:200]}`", ""
    return f"{subject} has none of the forms that its CRD allows", f"see `{keyword}` there in the CRD"


def _type_hint(expected: list[str], value: Any) -> str:
    if "array" in expected:
        return "start each item with `- `"
    if "object" in expected:
        return (
            "remove the `- `"
            if isinstance(value, list)
            else "write `key: value`, with a space after the colon"
        )
    if isinstance(value, str):
        return "remove the quotes" if re.fullmatch(r"-?[0-9.]+|true|false", value) else ""
    return "quote it" if expected == ["string"] and not isinstance(value, dict | list) else ""
