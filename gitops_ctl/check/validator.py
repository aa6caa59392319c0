"""Checks objects against one schema, and against the rules of the types in it."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import jsonschema_rs

from gitops_ctl.api.hints import closest
from gitops_ctl.check.rules import RULES, Rule, duplicates
from gitops_ctl.check.schema_errors import explained
from gitops_ctl.check.schemas import UNIQUE_BY
from gitops_ctl.model.diagnostics import FieldPath, Problem
from gitops_ctl.model.identity import Object

_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
}
_EMPTY = {"object": dict, "array": list, "string": str, "integer": int, "number": int, "boolean": bool}


# For the checks that report something as absent: the fields in which they look for it.
_LOOKS_IN = {
    "volume": {"volumes", "volumeClaimTemplates"},
    "selector": {"selector", "matchLabels", "metadata", "labels"},
    "pod-security": {"securityContext"},
    "quota": {"resources", "requests", "limits"},
}


def follows_from(problem: Problem, gaps: Iterable[FieldPath]) -> bool:
    """Whether the problem may be only a result of one of the fields that break the schema."""
    if problem.check == "schema":  # these rules compare a field with its neighbours
        return any(gap[: len(problem.path)] == problem.path or gap[:-1] == problem.path[:-1] for gap in gaps)
    return any(not _LOOKS_IN.get(problem.check, set()).isdisjoint(gap) for gap in gaps)


class Verdict(NamedTuple):
    sound: Object  # the object with no null, no unknown field and no value of the wrong type
    problems: list[Problem]
    gaps: list[FieldPath]  # the fields that break the schema, a misspelt one by its right name


class Validator:
    def __init__(self, schema: Object) -> None:
        """Raises ValueError if the schema is malformed."""
        self._schema = schema
        # Linear-time patterns, as in Go: a CRD's pattern cannot hang the check.
        self._compiled = jsonschema_rs.Draft7Validator(
            schema, validate_formats=False, pattern_options=jsonschema_rs.RegexOptions()
        )
        self._plan = _plan(schema, {})

    def check(self, obj: Object) -> Verdict:
        problems: list[Problem] = []
        gaps: list[FieldPath] = []
        if not self._compiled.is_valid(obj):
            obj = _as_stored(obj, self._schema)
            sound = _without_gaps(obj, self._schema, (), gaps)
            problems += explained(self._compiled.iter_errors(obj), self._schema, obj)
            gaps += (each.path for each in problems if not each.of_key)
            problems = [each._replace(check="schema") for each in problems]
            obj = sound
        if self._plan:
            broken: list[Problem] = []
            _run(self._plan, obj, (), broken)
            problems += (each for each in broken if not follows_from(each, gaps))
        return Verdict(obj, problems, gaps)


def _inner(schema: Object, step: str | int) -> Object | None:
    """The schema of a field or an item. None for an unknown field."""
    if isinstance(step, int):
        return schema.get("items", {})  # type: ignore[no-any-return]
    found = schema.get("properties", {}).get(step, schema.get("additionalProperties", {}))
    return None if found is False else found


def _as_stored(value: Any, schema: Object) -> Any:
    """The value as the server validates it: with defaults, and with each null absent or empty."""
    if type(value) is list and (item := schema.get("items")):
        empty = _EMPTY.get(str(item.get("type")), type(None))
        return [_as_stored(empty() if each is None else each, item) for each in value]
    if type(value) is not dict:
        return value
    stored = {
        name: each["default"] for name, each in schema.get("properties", {}).items() if "default" in each
    }
    for name, each in value.items():
        inner = _inner(schema, name)
        if each is not None or inner is None or inner.get("x-nullable"):
            stored[name] = each
        elif "default" in inner:
            stored[name] = inner["default"]
    return {name: _as_stored(each, _inner(schema, name) or {}) for name, each in stored.items()}


def _fits(value: Any, schema: Object) -> bool:
    names = schema.get("type", ())
    return not names or any(
        type(value) in _TYPES[each] for each in ([names] if type(names) is str else names)
    )


def _without_gaps(value: Any, schema: Object, path: FieldPath, gaps: list[FieldPath]) -> Any:
    """The value without its unknown fields, and those of the wrong type. Adds their paths to `gaps`."""
    if not schema or type(value) not in (dict, list):
        return value
    kept = {}
    for step, each in enumerate(value) if type(value) is list else value.items():
        if (inner := _inner(schema, step)) is None:
            gaps.append((*path, closest(step, schema["properties"]) or step))
        elif _fits(each, inner):
            kept[step] = _without_gaps(each, inner, (*path, step), gaps)
        else:
            gaps.append((*path, step))
            if type(value) is list:  # later items keep their index
                kept[step] = _EMPTY.get(str(inner.get("type")), str)()
    return list(kept.values()) if type(value) is list else kept


class _Plan(NamedTuple):
    """The parts of a schema that have rules. Visiting only those keeps a check fast."""

    rules: tuple[Rule, ...]
    fields: "tuple[tuple[str, _Plan], ...]"
    item: "_Plan | None"


def _plan(schema: Object, known: dict[int, _Plan | None]) -> _Plan | None:
    if id(schema) not in known:
        rules = tuple(_rules(schema))
        plans = ((name, _plan(each, known)) for name, each in schema.get("properties", {}).items())
        fields = tuple((name, plan) for name, plan in plans if plan)
        item = _plan(schema["items"], known) if "items" in schema else None
        known[id(schema)] = _Plan(rules, fields, item) if rules or fields or item else None
    return known[id(schema)]


def _rules(schema: Object) -> Iterator[Rule]:
    yield from RULES.get(schema.get("title", ""), ())
    if UNIQUE_BY in schema:
        fields = schema.get("items", {}).get("properties", {})
        yield duplicates({name: fields.get(name, {}).get("default") for name in schema[UNIQUE_BY]})


def _run(plan: _Plan, value: Any, path: FieldPath, problems: list[Problem]) -> None:
    rules, fields, item = plan
    for rule in rules:
        for problem in rule(value):
            problems.append(problem._replace(path=path + problem.path))
    if item and type(value) is list:
        for index, each in enumerate(value):
            _run(item, each, (*path, index), problems)
    elif type(value) is dict:
        for name, inner in fields:
            if name in value:
                _run(inner, value[name], (*path, name), problems)
