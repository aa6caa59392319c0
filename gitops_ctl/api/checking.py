"""Checking data against a definition: at msgspec's speed if it is clean, field by field if it is not."""

import re
from typing import Any

import msgspec

from gitops_ctl.api.definition import Hint, Node, tree
from gitops_ctl.api.hints import closest, did_you_mean
from gitops_ctl.model.diagnostics import FieldPath, Problem

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "object": ((dict,), "a mapping"),
    "map": ((dict,), "a mapping"),
    "array": ((list,), "a list"),
    "string": ((str,), "text"),
    "integer": ((int,), "a whole number"),
    "boolean": ((bool,), "true or false"),
    "quantity": ((str, int, float), "a quantity"),
}
_FOUND = {dict: "a mapping", list: "a list", str: "text", bool: "a boolean", type(None): "empty"}


def checked(data: Any, definition: Any) -> tuple[Any, list[Problem]]:
    """A copy of the data with defaults filled in and values normalised, and all its problems."""
    problems: list[Problem] = []
    try:
        clean = msgspec.to_builtins(msgspec.convert(data, definition))
    except (msgspec.ValidationError, UnicodeError):
        return walk(tree(definition), data, (), problems), problems
    return _finish(tree(definition), clean, (), problems), problems


def _finish(node: Node, value: Any, path: FieldPath, problems: list[Problem]) -> Any:
    """Applies the rules to a well-formed copy, visiting only the parts that have any."""
    before = len(problems)
    if node.fields or (node.item and node.item.has_rules):
        for key, inner in enumerate(value) if node.type == "array" else value.items():
            child = node.item or node.fields[str(key)]
            if child.has_rules:
                value[key] = _finish(child, inner, (*path, key), problems)
    return _apply_rules(node, value, path, problems, sound=len(problems) == before)


def _apply_rules(node: Node, value: Any, path: FieldPath, problems: list[Problem], sound: bool) -> Any:
    """Applies one node's rules. If its contents are not `sound`, only the rules on keys run."""
    before = len(problems)
    for rule in node.rules:
        if rule.each_key:
            problems += (
                Problem((*path, key), f"`{key[:80]}`: {rule.message}", _hint(rule.hint, key))
                for key in value
                if not rule.holds(key)
            )
        elif sound and not rule.holds(value):
            problems.append(Problem((*path, *rule.at), rule.message, _hint(rule.hint, value)))
    return node.normalise(value) if node.normalise and sound and len(problems) == before else value


def walk(node: Node, value: Any, path: FieldPath, problems: list[Problem]) -> Any:
    """Collects every problem, and forgives what kubectl does: an empty field, and `2.0` for 2."""
    if node.type == "any":
        return value
    if node.type == "integer" and isinstance(value, float) and value.is_integer():
        value = int(value)
    if node.wrapper and isinstance(value, dict) and isinstance(value.get(node.wrapper), dict):
        problems += (
            Problem((*path, key), f"{_name(path)} cannot have `{key}` beside `{node.wrapper}`", "remove it")
            for key in value
            if key != node.wrapper
        )
        value, path = value[node.wrapper], (*path, node.wrapper)
    if type(value) not in _TYPES[node.type][0]:
        problems.append(_wrong_type(node, value, path))
        return value
    before = len(problems)
    if problem := _out_of_bounds(node, value, path):
        problems.append(problem)
    if node.type == "object":
        value = _walk_fields(node, value, path, problems)
    elif node.item and node.type == "map":
        problems += (
            Problem(path, f"the key {key} of {_name(path)} must be text", "quote it")
            for key in value
            if not isinstance(key, str)
        )
        value = {str(key): walk(node.item, each, (*path, key), problems) for key, each in value.items()}
    elif node.item:
        value = [walk(node.item, each, (*path, index), problems) for index, each in enumerate(value)]
    return _apply_rules(node, value, path, problems, sound=len(problems) == before)


def _walk_fields(node: Node, value: dict[str, Any], path: FieldPath, problems: list[Problem]) -> Any:
    misspelt = set()
    for key in value:
        if key not in node.fields:
            meant = closest(key, node.fields)
            misspelt.add(meant)
            hint = f"did you mean `{meant}`?" if meant else _where_it_belongs(key, node)
            message = f"unknown field `{key}` in {_name(path)}"
            problems.append(Problem((*path, key), message, hint, of_key=True))
    clean = {}
    for key, child in node.fields.items():
        if value.get(key) is not None or (key in value and child.type == "any"):
            clean[key] = walk(child, value[key], (*path, key), problems)
        elif child.default is not None:
            clean[key] = child.default
        elif child.required and key not in misspelt:
            at = (*path, key) if key in value else path
            problems.append(Problem(at, f"{_name((*path, key))} is required", child.description))
    return clean


def _where_it_belongs(key: str, node: Node) -> str:
    for name, child in node.fields.items():
        if key in child.fields:
            return f"indent it under `{name}`"
    return f"the fields here are {', '.join(node.fields)}"


def _wrong_type(node: Node, value: Any, path: FieldPath) -> Problem:
    hint = ""
    if node.type == "string" and not isinstance(value, dict | list):
        quoting_helps = not (node.pattern and node.hint) or re.search(node.pattern, str(value).lower())
        hint = "quote it" if quoting_helps else _hint(node.hint, str(value))
    elif node.type == "string" and isinstance(value, dict) and value.keys() == {"name"}:
        hint = "give the name alone, without `name:`"
    elif node.type in ("integer", "boolean") and re.fullmatch(r"-?[0-9]+|true|false", str(value)):
        hint = "remove the quotes" if isinstance(value, str) else ""
    elif node.type == "array":
        hint = "start each item with `- `"
        if node.item and node.item.fields:
            hint += f"; an item has the fields {', '.join(node.item.fields)}"
    elif node.fields:
        hint = f"its fields are {', '.join(node.fields)}"
        if value is True and not any(child.required for child in node.fields.values()):
            hint = f"write `{{}}` for the defaults; {hint}"
    found = _FOUND.get(type(value), "a fraction" if node.type == "integer" else "a number")
    return Problem(path, f"{_name(path)} must be {_TYPES[node.type][1]}, not {found}", hint)


def _out_of_bounds(node: Node, value: Any, path: FieldPath) -> Problem | None:
    if node.choices and value not in node.choices:
        message = f"{_name(path)} must be one of {', '.join(node.choices)}"
        return Problem(path, message, did_you_mean(value, node.choices))
    if node.type == "integer" and node.least is not None and node.most is not None:
        if not node.least <= value <= node.most:
            return Problem(path, f"{_name(path)} must be from {node.least} to {node.most}, not {value}")
    elif node.least and len(value) < node.least:
        return Problem(path, f"{_name(path)} must not be empty")
    elif node.most is not None and len(value) > node.most:
        unit = "characters" if node.type == "string" else "entries"
        return Problem(path, f"{_name(path)} has {len(value)} {unit}; the most allowed is {node.most}")
    if node.pattern and not re.search(node.pattern, value):
        return Problem(path, f"{_name(path)} must be {node.expects}", _hint(node.hint, value))
    return None


def _hint(hint: Hint, value: Any) -> str:
    return hint if isinstance(hint, str) else hint(value)


def _name(path: FieldPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".") or "the document"
