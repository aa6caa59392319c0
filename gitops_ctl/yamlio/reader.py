"""Parses YAML and JSON into plain data as kubectl does, from libyaml's events, with limits on size."""

import codecs
import re
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from yaml import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    MarkedYAMLError,
    ScalarEvent,
    SequenceEndEvent,
)
from yaml._yaml import CParser
from yaml.reader import ReaderError

from gitops_ctl.yamlio.scalars import resolve, resolve_key

MAX_DEPTH = 128
MAX_ALIAS_BYTES = 16 * 2**20  # the most that expanding aliases may add to one file
_VALUE_BYTES = 64  # what each value counts towards that limit, besides its text

_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_TOO_EXPANDED = f"aliases expand this file past the limit of {MAX_ALIAS_BYTES // 2**20} MiB"
_QUOTE = "if it is meant as text, put it in quotes"
_UTF8 = "save the file as UTF-8"
_TAG = "tag:yaml.org,2002:"
_TYPED = {
    _TAG + "int": (int,),
    _TAG + "float": (int, float),
    _TAG + "bool": (bool,),
    _TAG + "null": (type(None),),
}
# What JSON allows in a string and YAML does not: surrogate pairs, and raw characters that break a line.
_JSON_ONLY = re.compile(
    rb"\\\\|\\u([dD][89abAB]\w\w)\\u([dD][c-fC-F]\w\w)|(\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9])"
)

LineColumn = tuple[int, int]
"""A line and a column, from 1."""


class ParseError(Exception):
    """A file does not parse. The message never quotes the file, which may hold a secret."""

    def __init__(self, at: LineColumn, message: str, hint: str = "", first: LineColumn | None = None) -> None:
        super().__init__(message)
        self.at, self.message, self.hint = at, message, hint
        self.first = first  # for a duplicate key, where it was first set


class OverLimit(ParseError):
    """A file is nested too deeply, or its aliases expand too far."""


def line_column(mark: Any) -> LineColumn:
    return mark.line + 1, mark.column + 1


def normalised(data: bytes, *, json: bool = False) -> bytes:
    """The data as kubectl parses it: UTF-8 with a final newline, and no BOM at the start of any line."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with suppress(UnicodeError):  # libyaml then reports the position of the bad bytes
            data = data.decode("utf-16").encode()
    data = data.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
    if json:
        data = _JSON_ONLY.sub(_yaml_escape, data)
    return data if data.endswith(b"\n") else data + b"\n"


def _yaml_escape(found: re.Match[bytes]) -> bytes:
    if found[3]:
        return b"\\u%04x" % ord(found[3].decode())
    if found[1] and re.fullmatch(rb"[0-9a-fA-F]+", pair := found[1] + found[2]):
        return b"\\U%08x" % ord(bytes.fromhex(pair.decode()).decode("utf-16-be"))
    return found[0]


def events(data: bytes) -> Callable[[], Any]:
    """A function that gives the next event, starting with the first document's."""
    next_event = CParser(data).get_event
    next_event()
    return next_event


def parse(data: bytes, *, duplicates: bool = False) -> list[Any]:
    """Every document of normalised data; an empty one is None. Raises ParseError.

    With `duplicates`, the last of two equal keys wins, as in Helm.
    """
    try:
        return _Builder(data, duplicates).documents()
    except MarkedYAMLError as error:
        # libyaml notices a missing colon or quote lines later, so report where the key or string began.
        runs_on = error.context in ("while scanning a simple key", "while scanning a quoted scalar")
        mark = error.context_mark if runs_on else error.problem_mark
        # libyaml reads ahead, so a recent one can reach its own depth limit before we reach MAX_DEPTH.
        if "nesting depth" in str(error.problem):
            raise OverLimit(line_column(mark), _TOO_DEEP) from None
        raise ParseError(line_column(mark), f"invalid YAML: {error.problem}") from None
    except ReaderError as error:
        before = data[: error.position]
        at = before.count(b"\n") + 1, len(before.rpartition(b"\n")[2].decode(errors="ignore")) + 1
        raise ParseError(at, f"not UTF-8 text: {error.reason}", _UTF8) from None


def _error(event: Any, message: str, hint: str = "") -> ParseError:
    return ParseError(line_column(event.start_mark), message, hint)


class _Builder:
    def __init__(self, data: bytes, duplicates: bool) -> None:
        self._next = events(data)
        self._duplicates = duplicates
        self._anchors: dict[str, Any] = {}
        self._alias_budget = MAX_ALIAS_BYTES

    def documents(self) -> list[Any]:
        found = []
        while type(self._next()) is DocumentStartEvent:
            self._anchors.clear()
            found.append(self._value(self._next(), 0))
            self._next()
        return found

    def _value(self, event: Any, depth: int) -> Any:
        kind, anchor = type(event), event.anchor
        value: Any
        if kind is ScalarEvent:
            try:
                value = _tagged(event) if event.tag else event.value if event.style else resolve(event.value)
            except ValueError as error:
                raise _error(event, str(error), _QUOTE) from None
        elif kind is AliasEvent:
            if anchor not in self._anchors:
                raise _error(event, "this alias has no complete anchor before it", _QUOTE)
            return self._copy(self._anchors[anchor], depth, event)
        elif depth >= MAX_DEPTH:
            raise OverLimit(line_column(event.start_mark), _TOO_DEEP)
        else:
            if anchor:
                self._anchors.pop(anchor, None)
            value = self._mapping(depth + 1) if kind is MappingStartEvent else self._sequence(depth + 1)
        if anchor:
            self._anchors[anchor] = value
        return value

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not SequenceEndEvent:
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        next_event, value = self._next, self._value
        mapping: dict[str, Any] = {}
        written: dict[str, Any] = {}  # each key's event; merged keys have none
        while type(event := next_event()) is not MappingEndEvent:
            if type(event) is not ScalarEvent or event.style or event.tag or event.anchor:
                key = self._unusual_key(event, depth)
            else:
                try:
                    key = resolve_key(event.value)
                except ValueError as error:
                    raise _error(event, str(error), _QUOTE) from None
            if key == "<<" and _is_merge(event):
                _merge(mapping, value(next_event(), depth), event)
                continue
            if key in written and not self._duplicates:
                first = line_column(written[key].start_mark)
                hint = "remove one, or put `---` between two objects" if depth == 1 else "remove one"
                raise ParseError(line_column(event.start_mark), "duplicate key", hint, first)
            written[key] = event
            mapping[key] = value(next_event(), depth)
        return mapping

    def _unusual_key(self, event: Any, depth: int) -> str:
        key = self._value(event, depth)
        if not isinstance(key, str | int):
            raise _error(event, "a key must be a single word or a quoted string", _QUOTE)
        return key if isinstance(key, str) else str(key).lower()

    def _copy(self, value: Any, depth: int, alias: Any) -> Any:
        """Aliases become copies, so that a patch to one place leaves the others alone."""
        self._alias_budget -= _VALUE_BYTES + (len(value) if isinstance(value, str) else 0)
        if self._alias_budget < 0:
            raise OverLimit(line_column(alias.start_mark), _TOO_EXPANDED)
        if not isinstance(value, dict | list):
            return value
        if depth >= MAX_DEPTH:
            raise OverLimit(line_column(alias.start_mark), _TOO_DEEP)
        if isinstance(value, list):
            return [self._copy(item, depth + 1, alias) for item in value]
        return {self._copy(key, 0, alias): self._copy(item, depth + 1, alias) for key, item in value.items()}


def _is_merge(key: Any) -> bool:
    return type(key) is ScalarEvent and (key.tag == _TAG + "merge" if key.tag else not key.style)


def _merge(mapping: dict[str, Any], merged: Any, event: Any) -> None:
    """As in kubectl, `<<` overrides the keys above it, and the first of a list wins."""
    for each in reversed(merged) if isinstance(merged, list) else [merged]:
        if not isinstance(each, dict):
            raise _error(event, "`<<` takes a mapping or a list of mappings")
        mapping.update(each)


def _tagged(event: Any) -> Any:
    tag, text = event.tag, event.value
    if tag in (_TAG + "str", _TAG + "timestamp", _TAG + "merge"):
        return text
    if tag == _TAG + "binary":
        try:
            return b64decode("".join(text.split()), validate=True).decode()
        except ValueError:
            raise ValueError("this !!binary value is not base64 of UTF-8 text") from None
    if tag not in _TYPED:
        # kubectl drops the tag, which turns the password `!x7` into an empty one.
        raise ValueError("a value that starts with `!` is read as a YAML tag")
    if type(value := resolve(text)) not in _TYPED[tag]:
        raise ValueError("this value does not fit its tag")
    return value
