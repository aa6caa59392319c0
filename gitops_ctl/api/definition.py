"""The annotations that define a kind's fields, and the tree that checks, schemas and docs are made from."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from msgspec import NODEFAULT, UNSET, Meta, Struct, defstruct, inspect, structs

from gitops_ctl.model.diagnostics import FieldPath
from gitops_ctl.model.identity import Object

Hint = str | Callable[[Any], str]
"""The likely fix, or a function from the faulty value to it."""


class Fields(Struct, rename="camel", forbid_unknown_fields=True, kw_only=True):
    """A mapping with fixed keys."""


class Rule(NamedTuple):
    """One constraint in two forms: `holds` for the offline check, and CEL or OpenAPI for the server."""

    message: str
    holds: Callable[[Any], object]
    server: str | Object
    hint: Hint = ""
    at: FieldPath = ()  # where the fault shows, from the value that has the rule
    each_key: bool = False  # about every key of a map, which CEL calls `k`


def doc(description: str) -> Meta:
    return Meta(description=description)


def rules(*each: Rule) -> Meta:
    # msgspec merges nested annotations key by key, so each rule needs a key of its own.
    return Meta(extra={rule.message: rule for rule in each})


def form(pattern: str, expects: str, hint: Hint = "") -> Meta:
    """Text that matches the whole pattern, which must mean the same to Python and to Go."""
    # Python's `$` also matches before a final newline.
    return Meta(pattern=rf"^{pattern}\Z", extra={"expects": expects, "hint": hint})


def normalised(function: Callable[[Any], Any]) -> Meta:
    return Meta(extra={"normalise": function})


def also_under(key: str) -> Meta:
    """A map that a file may also give as the only entry `key` of another. The server gets it bare."""
    return Meta(extra={"wrapper": key})


def all_optional(struct: type[Fields]) -> Any:
    """The struct with every field optional and without defaults, and likewise the structs directly in it.

    Rules that span a struct's fields are dropped, as they hold only once the rest is merged in.
    """
    optional = []
    for each in structs.fields(struct):
        definition = get_args(each.type)[0] if get_origin(each.type) is Union else each.type
        inner, *annotations = get_args(definition)
        if isinstance(inner, type) and issubclass(inner, Fields):
            definition = Annotated[all_optional(inner), annotations[-1]]
        optional.append((each.name, definition, UNSET))
    return defstruct(f"Partial{struct.__name__}", optional, bases=(Fields,))


class Node(Struct):
    """What one value may be."""

    type: str  # an OpenAPI type, or "map", "quantity" or "any"
    description: str = ""
    fields: dict[str, "Node"] = {}
    item: "Node | None" = None  # of an array or a map
    required: bool = False
    default: Any = None
    least: int | None = None  # of a number, or of a length
    most: int | None = None
    choices: tuple[str, ...] = ()
    pattern: str = ""
    expects: str = ""  # the pattern in words
    hint: Hint = ""
    rules: tuple[Rule, ...] = ()
    normalise: Callable[[Any], Any] | None = None
    wrapper: str = ""
    has_rules: bool = False  # this node or one inside it has a rule or is normalised


@cache
def tree(definition: Any) -> Node:
    return _node(inspect.type_info(definition))


def _node(info: inspect.Type) -> Node:
    node = _bare(info)
    inside = [*node.fields.values(), *([node.item] if node.item else [])]
    node.has_rules = bool(node.rules or node.normalise) or any(each.has_rules for each in inside)
    return node


def _bare(info: inspect.Type) -> Node:
    match info:
        case inspect.Metadata():
            node = _bare(info.type)
            node.description = (info.extra_json_schema or {}).get("description", node.description)
            for name, value in (info.extra or {}).items():
                if isinstance(value, Rule):
                    node.rules += (value,)
                else:
                    setattr(node, name, value)
            return node
        case inspect.StructType():
            omits = info.cls.__struct_config__.omit_defaults  # then the server must not fill them in either
            return Node("object", fields={each.encode_name: _field(each, omits) for each in info.fields})
        case inspect.DictType():
            return Node("map", item=_node(info.value_type), least=info.min_length, most=info.max_length)
        case inspect.ListType():
            return Node("array", item=_node(info.item_type), least=info.min_length, most=info.max_length)
        case inspect.StrType():
            return Node("string", least=info.min_length, most=info.max_length, pattern=info.pattern or "")
        case inspect.LiteralType():
            return Node("string", choices=tuple(map(str, info.values)))
        case inspect.IntType():
            return Node("integer", least=info.ge, most=info.le)
        case inspect.BoolType():
            return Node("boolean")
        case inspect.UnionType():
            return Node("quantity")
        case inspect.AnyType():
            return Node("any")
    raise TypeError(f"a kind's field cannot be {info}")


def _field(info: inspect.Field, omits_default: bool) -> Node:
    node = _node(info.type)
    node.required = info.required
    node.default = None if info.default is NODEFAULT or omits_default else info.default
    return node
