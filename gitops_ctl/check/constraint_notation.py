"""The notation of the table in `constraints.py`, and how one of its entries becomes JSON Schema.

`x-expects`, `x-message` and `x-hint` give the words of an error, and `x-at` the field that it points at.
"""

from gitops_ctl.model.identity import Object

ACROSS_FIELDS = "+"  # in a type's entry: the constraints that span several fields


def text(pattern: str, expects: str, longest: int | None = None) -> Object:
    """Text of this form, or empty: the server reads empty text as unset."""
    return {"pattern": f"^({pattern})?$", "x-expects": expects} | ({"maxLength": longest} if longest else {})


def choice(words: str) -> Object:
    """One of these words, or empty."""
    return {"enum": [*words.split(), ""]}


def strict_choice(words: str) -> Object:
    """One of these words, and never empty."""
    return {"enum": words.split()}


def between(least: int, most: int | None = None) -> Object:
    return {"minimum": least} | ({} if most is None else {"maximum": most})


def required(constraint: Object | None = None) -> Object:
    return {**(constraint or {}), "x-required": True, "minLength": 1, "minItems": 1}


def every(constraint: Object) -> Object:
    """Applies the constraint to each item of a list, or each value of a map."""
    return {"x-each": constraint}


def has(*fields: str, **values: object) -> Object:
    """Matches an object with these fields, and with these values (or one of a list) in others."""
    choices = {name: {"enum": each if isinstance(each, list) else [each]} for name, each in values.items()}
    return {"required": [*fields, *values], "properties": choices}


def filled(*fields: str) -> Object:
    """Matches an object in which these fields are set and not empty."""
    return {
        "required": list(fields),
        "properties": {each: {"minLength": 1, "minItems": 1} for each in fields},
    }


def never(condition: Object, message: str, at: str = "") -> Object:
    """No object may match `condition`."""
    return {"not": {"type": "object", **condition}, "x-message": message, "x-at": at}


def implies(condition: Object, needed: Object, message: str, at: str = "") -> Object:
    """An object that matches `condition` must also match `needed`."""
    return never({**condition, "not": needed}, message, at)


def one_of(fields: str) -> Object:
    message = f"set exactly one of {', '.join(f'`{each}`' for each in fields.split())}"
    return {"oneOf": [{"required": [each]} for each in fields.split()], "x-message": message}


def with_constraints(schema: Object, entry: Object) -> Object:
    """A type's schema, with the constraints of its entry in the table."""
    fields, mandatory = dict(schema["properties"]), []
    for name in (each for each in entry if each in fields):
        field = fields[name] = {**fields[name], **entry[name]}
        if field.pop("x-required", False):
            mandatory.append(name)
        if each := field.pop("x-each", None):
            inner = "items" if "items" in field else "additionalProperties"
            field[inner] = {**field[inner], **each}
    spanning = {"allOf": entry[ACROSS_FIELDS]} if ACROSS_FIELDS in entry else {}
    return {**schema, "properties": fields, "required": mandatory, **spanning}
