"""Writes plain data, through libyaml's emitter, as byte-stable YAML that kubectl reads back unchanged."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from io import BytesIO
from typing import Any

import msgspec
import yaml
from yaml._yaml import CEmitter

from gitops_ctl.model.identity import Object
from gitops_ctl.yamlio.scalars import needs_quotes

_MAPPING, _MAPPING_END = yaml.MappingStartEvent(None, None, True), yaml.MappingEndEvent()
_SEQUENCE, _SEQUENCE_END = yaml.SequenceStartEvent(None, None, True), yaml.SequenceEndEvent()
_DOCUMENT, _DOCUMENT_END = yaml.DocumentStartEvent(), yaml.DocumentEndEvent()
_LONGEST_CACHED = 200
_LARGEST_SHAPE = 4096
_BLANK = b"Zblank7Z"
_FIELD_WITH_BLANK = b'":"%b"' % _BLANK
# Matches a JSON string value that needs no quotes in YAML: longer than `false`, and of safe characters only.
_BARE_VALUE = re.compile(rb'":"([A-Za-z][\w./:@-]{5,}+)(?<!:)"')
_as_json = msgspec.json.Encoder(order="sorted").encode
# A `|` block loses these line breaks, and libyaml's versions differ in how they write a blank last line.
_UNFIT_FOR_BLOCK = re.compile(r"[\x85\u2028\u2029]|(\A|\n)\n\Z")


def dump(objects: Iterable[Object]) -> str:
    """One document for each object, with sorted keys and no folded lines."""
    return encoded(objects).decode()


def encoded(objects: Iterable[Object]) -> bytes:
    """What `dump` gives, in UTF-8."""
    return b"---\n".join(map(_document, objects))


def _document(obj: Object) -> bytes:
    """One object as YAML. Objects that differ only in plain strings share a template, emitted once."""
    text = _as_json(obj)
    if len(text) > _LARGEST_SHAPE or _BLANK in text:
        return _emitted(obj)
    parts = _BARE_VALUE.split(text)
    return _template(_FIELD_WITH_BLANK.join(parts[::2])) % tuple(parts[1::2])


@lru_cache(maxsize=256)
def _template(shape: bytes) -> bytes:
    return _emitted(msgspec.json.decode(shape)).replace(b"%", b"%%").replace(_BLANK, b"%b")


def _emitted(obj: Object) -> bytes:
    output = BytesIO()
    emit = CEmitter(output, allow_unicode=True, width=-1).emit
    emit(yaml.StreamStartEvent(encoding="utf-8"))
    emit(_DOCUMENT)
    _write(obj, emit)
    emit(_DOCUMENT_END)
    emit(yaml.StreamEndEvent())
    return output.getvalue()


def _write(value: Any, emit: Callable[[yaml.Event], None]) -> None:
    if isinstance(value, dict):
        emit(_MAPPING)
        for key in sorted(value):
            emit(_string(key))
            if type(item := value[key]) is str and len(item) < _LONGEST_CACHED:
                emit(_string(item))
            else:
                _write(item, emit)
        emit(_MAPPING_END)
    elif isinstance(value, list | tuple):
        emit(_SEQUENCE)
        for item in value:
            _write(item, emit)
        emit(_SEQUENCE_END)
    elif isinstance(value, str):
        emit(_string(value) if len(value) < _LONGEST_CACHED else _string.__wrapped__(value))
    else:
        emit(_literal(value))


@lru_cache(maxsize=4096)
def _string(text: str) -> yaml.ScalarEvent:
    style = None
    if needs_quotes(text) or (not text.isprintable() and _UNFIT_FOR_BLOCK.search(text)):
        style = '"'
    elif "\n" in text:
        style = "|"
    return yaml.ScalarEvent(None, None, (True, True), text, style=style)


@lru_cache(maxsize=256, typed=True)
def _literal(value: float | None) -> yaml.ScalarEvent:
    text = "null" if value is None else str(value).lower()
    if isinstance(value, float) and "." not in text:
        text = text.replace("e", ".0e")  # YAML 1.1 wants the dot
    return yaml.ScalarEvent(None, None, (True, False), text)
