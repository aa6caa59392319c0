"""Finds common YAML mistakes in a plain manifest, which the server would report without a line number."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from gitops_ctl.api.checking import checked
from gitops_ctl.api.hints import did_you_mean
from gitops_ctl.api.resources import Cores, Resources
from gitops_ctl.check.workloads import POD_AT, containers, items
from gitops_ctl.model import builtin
from gitops_ctl.model.diagnostics import FieldPath, Problem
from gitops_ctl.model.identity import GroupKind, Object
from gitops_ctl.model.nested import dig
from gitops_ctl.model.redaction import is_secret

_DATA_FIELDS = {builtin.CONFIG_MAP: ("data", "binaryData"), builtin.SECRET: ("data", "stringData")}
_AMOUNTS_AT = {
    builtin.RESOURCE_QUOTA: ("spec", "hard"),
    builtin.VOLUME_CLAIM: ("spec", "resources", "requests"),
}
_Amounts = dict[str, Cores]
_FIELDS = {
    **dict.fromkeys((*POD_AT, *_AMOUNTS_AT, builtin.SERVICE, builtin.NAMESPACE), ("spec",)),
    builtin.CONFIG_MAP: ("data", "binaryData", "immutable"),
    builtin.SECRET: ("data", "stringData", "immutable", "type"),
}
_DATA_KEY = re.compile(r"(?!\.\Z|\.\.)[-._a-zA-Z0-9]{1,253}")


def manifest_problems(kind: GroupKind, obj: Object, *, encrypted: bool = False) -> Iterator[Problem]:
    """The manifest's problems. No message quotes a value, or a key of a Secret."""
    if not obj["metadata"].keys() <= {"name", "namespace"}:
        yield from _own_metadata(obj)
    if kind in _FIELDS:
        yield from _unknown(obj, (), ("apiVersion", "kind", "metadata", *_FIELDS[kind]))
    if kind in _DATA_FIELDS:
        yield from _data(kind, obj, encrypted)
    elif kind == builtin.SERVICE:
        yield from _strings(obj, ("spec", "selector"))
    elif kind in _AMOUNTS_AT and isinstance(amounts := dig(obj, *_AMOUNTS_AT[kind]), dict):
        yield from (
            each._replace(path=_AMOUNTS_AT[kind] + each.path)
            for each in checked(_checkable(amounts), _Amounts)[1]
        )
    elif (pod := POD_AT.get(kind)) is not None:
        yield from _pod(obj, pod)


def _own_metadata(obj: Object) -> Iterator[Problem]:
    yield from _metadata(obj, ())
    yield from _unknown(obj, ("metadata",), ("name", "namespace", "labels", "annotations", "finalizers"))
    finalizers = obj["metadata"].get("finalizers", [])
    if type(finalizers) is not list or not all(type(each) is str for each in finalizers):
        yield Problem(
            ("metadata", "finalizers"), "`finalizers` must be a list of names", "start each with `- `"
        )


def _unknown(obj: Object, path: FieldPath, known: tuple[str, ...]) -> Iterator[Problem]:
    for name in dig(obj, *path):
        if name not in known:
            # In a Secret, the name could be a line of a value that lost its indentation.
            message = "unknown field" if is_secret(obj) else f"unknown field `{name}`"
            hint = did_you_mean(name, known) or "check its indentation"
            yield Problem((*path, name), message, hint, of_key=True)


def _not_text(path: FieldPath, value: Any, what: str) -> Problem:
    if isinstance(value, dict | list):
        return Problem(path, f"{what} must be a string", "quote it, or start a block of text with `|`")
    found = "true or false" if isinstance(value, bool) else "a number"
    return Problem(path, f"{what} must be a string, but YAML reads this as {found}", "quote it")


def _strings(obj: Object, path: tuple[str, ...]) -> Iterator[Problem]:
    values = dig(obj, *path)
    if isinstance(values, dict):
        for name, value in values.items():
            if type(value) is not str and value is not None:  # the server reads null as ""
                yield _not_text((*path, name), value, f"a value in `{path[-1]}`")
    elif values is not None:
        yield Problem(
            path, f"`{path[-1]}` must be a mapping", "write `key: value`, with a space after the colon"
        )


def _metadata(obj: Object, owner: tuple[str, ...]) -> Iterator[Problem]:
    yield from _strings(obj, (*owner, "metadata", "labels"))
    yield from _strings(obj, (*owner, "metadata", "annotations"))


def _data(kind: GroupKind, obj: Object, encrypted: bool) -> Iterator[Problem]:
    for field in _DATA_FIELDS[kind]:
        yield from _strings(obj, (field,))
        in_base64 = field == "binaryData" or (field == "data" and kind == builtin.SECRET and not encrypted)
        for name, value in obj[field].items() if isinstance(obj.get(field), dict) else ():
            if not _DATA_KEY.fullmatch(name):
                yield Problem((field, name), "this key is not valid", "use letters, digits, `-`, `_` and `.`")
            elif in_base64 and isinstance(value, str) and not _is_base64(value):
                plain = "data" if field == "binaryData" else "stringData"
                yield Problem(
                    (field, name), f"a value in `{field}` must be base64", f"put text under `{plain}`"
                )


def _is_base64(text: str) -> bool:
    try:
        b64decode(_unwrapped(text), validate=True)
    except ValueError:
        return False
    return True


def _unwrapped(text: str) -> str:
    return text.replace("\n", "").replace("\r", "")


def _pod(obj: Object, pod: tuple[str, ...]) -> Iterator[Problem]:
    if pod:
        yield from _metadata(obj, pod)
        yield from _strings(obj, ("spec", "selector", "matchLabels"))
    yield from _strings(obj, (*pod, "spec", "nodeSelector"))
    for path, container in containers(dig(obj, *pod, "spec")):
        at = (*pod, "spec", *path)
        if type(resources := container.get("resources")) is dict:
            yield from (
                each._replace(path=at + each.path) for each in _resources(msgspec.json.encode(resources))
            )
        env = container.get("env")
        for index, variable in enumerate(env) if type(env) is list else ():
            if (
                type(variable) is dict
                and type(value := variable.get("value")) is not str
                and value is not None
            ):
                yield _not_text((*at, "env", index, "value"), value, "an environment variable's value")
        for field in ("command", "args"):
            for word_at, word in items(container, field) if field in container else ():
                if type(word) is not str and word is not None:
                    yield _not_text((*at, *word_at), word, f"an item of `{field}`")


@lru_cache(maxsize=256)  # a repo's containers come in few sizes
def _resources(as_json: bytes) -> list[Problem]:
    resources = msgspec.json.decode(as_json)
    sides = {
        side: _checkable(resources[side])
        for side in ("requests", "limits")
        if type(resources.get(side)) is dict
    }
    return checked({"resources": sides}, dict[str, Resources])[1]


def _checkable(amounts: Object) -> Object:
    """The amounts that a Website's rules can check.

    The server also accepts null, spaces around a number, a bare unit and part of a byte.
    """
    return {
        name: each.strip() if type(each) is str else each
        for name, each in amounts.items()
        if not re.fullmatch(r"None|[KMGTPE]i|[numkMGTPE]", str(each))
        and not (name == "memory" and re.fullmatch(r"[0-9.]+m?", str(each)))
    }


def folded(secret: Object) -> Object:
    """The Secret with `stringData` folded into `data`. An apply cannot remove a key set by `stringData`."""
    data = {name: _unwrapped(value or "") for name, value in (secret.get("data") or {}).items()}
    data |= {
        name: b64encode((text or "").encode()).decode()
        for name, text in (secret.get("stringData") or {}).items()
    }
    rest = {field: value for field, value in secret.items() if field not in ("data", "stringData")}
    return {**rest, "data": data} if data else rest
