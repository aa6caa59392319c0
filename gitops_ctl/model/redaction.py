"""Keeping Secret values, credentials and control characters out of everything that is shown."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress

from gitops_ctl.model.identity import Object
from gitops_ctl.model.nested import dig

MASK = "***"
# The second form is a password with an unescaped `/`, which a port and a path must not be taken for.
_URL_CREDENTIALS = re.compile(r"(?<=://)(?:[^/\s]+|[^/\s:]+:(?![0-9]+/)[^\s@]+)(?=@)")
_GO_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "<>&\u2028\u2029"}
_SHORT = 6  # a value with fewer characters also turns up by chance
_STRUCTURED_VALUE = re.compile(r"(?<=value: )[&*\[\]\w.]*(?=\{)")  # as JSON, or in Go's syntax
_BRACE_OR_STRING = re.compile(r'[{}]|"(?:[^"\\]|\\.)*"')
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def is_secret(obj: Object) -> bool:
    return obj.get("kind") == "Secret" and obj.get("apiVersion") == "v1"


def secret_values(obj: Object | None) -> Iterator[str]:
    """A Secret's values, both as stored and as plain text."""
    if obj is None or not is_secret(obj):
        return
    for value in _values(obj.get("data")):
        yield value
        with suppress(ValueError):
            yield b64decode(value).decode()
    for value in _values(obj.get("stringData")):
        yield value
        yield b64encode(value.encode(errors="replace")).decode()


def _values(fields: object) -> Iterator[str]:
    return map(str, fields.values() if isinstance(fields, dict) else ())


def masked_for(text: str, *objects: Object | None, secrets: Iterable[str] = ()) -> str:
    """What the server said of these objects, without their Secret values, `env` values or quoted parts."""
    present = [obj for obj in objects if isinstance(obj, dict)]
    private = {*secrets, *(value for obj in present for value in secret_values(obj))}
    names = {dig(obj, "metadata", field) for obj in present for field in ("name", "namespace")}
    env = {value for obj in present for value in _env_values(obj)} - names
    text = masked(_without_dumps(text), (value for value in private | env if len(value) >= _SHORT))
    for value in private | env:
        if value.strip() and len(value) < _SHORT:
            edges = r"(?<!\w){}(?!\w)" if value in private else '(?<="){}(?=")'
            text = re.sub(edges.format(f"(?:{'|'.join(map(re.escape, _forms(value)))})"), MASK, text)
    return text


def _env_values(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(env := value.get("env"), list):
            yield from (found for each in env if isinstance(found := dig(each, "value"), str))
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _env_values(each)


def _without_dumps(text: str) -> str:
    """The server quotes an invalid value in full, and that can be a whole pod template. Flat ones stay."""
    position = 0
    while found := _STRUCTURED_VALUE.search(text, position):
        depth, deepest, position = 0, 0, len(text)
        for token in _BRACE_OR_STRING.finditer(text, found.end()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            deepest = max(deepest, depth)
            if not depth and not text.startswith(",{", token.end()):  # a list goes on
                position = token.end()
                break
        if deepest > 1:
            text, position = f"{text[: found.end()]}{{...}}{text[position:]}", found.end() + 1
    return text


def masked(text: str, values: Iterable[str]) -> str:
    """The text without these values, also where it quotes them with escapes, or they overlap."""
    spans = []
    for form in {form for value in values if value.strip() for form in _forms(value)}:
        start = text.find(form)
        while start >= 0:
            spans.append((start, start + len(form)))
            start = text.find(form, start + len(form))
    pieces, shown_from = [], 0
    for start, end in sorted(spans):
        if start >= shown_from:
            pieces += [text[shown_from:start], MASK]
        shown_from = max(shown_from, end)
    return "".join([*pieces, text[shown_from:]])


def _forms(value: str) -> tuple[str, ...]:
    quoted = json.dumps(value, ensure_ascii=False)[1:-1]
    return value, value.strip(), quoted, quoted.translate(_GO_ESCAPES), json.dumps(value)[1:-1]


def without_credentials(text: str) -> str:
    """The text with the `user:password` of every URL masked."""
    return _URL_CREDENTIALS.sub(MASK, text)


def one_line(text: str) -> str:
    """Users' text made safe for a terminal or a log: control characters become escapes."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
