"""A YAML file's text, and the position of each field in it. Positions are computed only for errors."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from yaml import AliasEvent, CollectionEndEvent, DocumentStartEvent, MappingStartEvent, ScalarEvent

from gitops_ctl.model.diagnostics import Diagnostic, FieldPath, InvalidRepo, Position, Problem, Severity
from gitops_ctl.yamlio.reader import LineColumn, OverLimit, ParseError, events, line_column, normalised, parse
from gitops_ctl.yamlio.scalars import resolve, resolve_key

_LONGEST_LINE = 1000
_SECRET_KIND = re.compile(rb"(?i)kind\W{1,40}secret\b|stringdata|\bENC\[")
_DATA_FIELD = re.compile(rb"""(?i)\bdata["']?\s*:""")
_CONFIG_MAP_KIND = re.compile(rb"kind\W{1,40}ConfigMap\b")
_CONFLICT = re.compile(rb"(?m)^(<{7} |={7}\r?$|>{7} )")
_ANY_KIND = re.compile(rb"\bkind\W{1,40}\w")

_UNRESOLVED = "a merge conflict is unresolved", "keep one side and remove the markers"
# For a line that does not parse: a pattern, the cause that it suggests, and the fix.
_CAUSES = (
    (r"^={7}", *_UNRESOLVED),
    (r"\{\{", "a template placeholder `{{ }}` is unfilled", "fill it in, or quote the value if it is text"),
    (r"^[ -]*\t", "a tab indents this line, which YAML forbids", "indent with spaces"),
    (r"(^ *|:)\xa0", "this line has a non-breaking space", "type plain spaces instead"),
    (r"^\s*(//|/\*)", "JSON has no comments", "remove it, or write the file as YAML with `#` comments"),
    (r"^```", "this is a Markdown code fence", "remove the ``` lines"),
)
# YAML reads such a line as the start of a multi-line value, and reports the error on the next line.
_FAILS_LATER = re.compile(r"[ -]*[\w./-]+:\xa0|\s*//")
_FIXES = {
    "mapping values are not allowed": "check the indentation, and quote a value that holds `: `",
    "could not find expected ':'": "write `key: value`, with a space after the colon",
    "did not find expected key": "check the indentation and the quotes",
    "did not find expected '-'": "check the indentation",
    "unexpected end of stream": "close the quote",
    "cannot start any token": "if it is meant as text, put it in quotes",
    "unknown escape": "double the backslash, or use single quotes",
    "tab character": "indent with spaces",
}


class _Node(NamedTuple):
    start: LineColumn
    # Each key's position, and its value. None for a scalar.
    fields: "dict[str | int, tuple[LineColumn, _Node]] | None"


class YamlFile:
    """One YAML or JSON file. A field path into it starts with the number of the document."""

    __slots__ = ("data", "path")

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = normalised(data, json=path.lower().endswith(".json"))

    def documents(self) -> list[Any]:
        """Raises InvalidRepo if the file does not parse."""
        # Looked for first, because some conflicts parse, and others fail far from their markers.
        if (b"<<<<<<<" in self.data or b">>>>>>>" in self.data) and (marker := _CONFLICT.search(self.data)):
            position = Position(self.path, self.data.count(b"\n", 0, marker.start()) + 1)
            raise InvalidRepo([Diagnostic(position, *_UNRESOLVED, source=self._shown(position.line))])
        try:
            return parse(self.data)
        except ParseError as error:
            raise InvalidRepo([self._explain(error)]) from None

    def position(self, path: FieldPath, *, of_key: bool = False) -> Position:
        """Where the field is, or the nearest of its parents that is written out."""
        node = _outline(self)
        start = node.start
        for step in path:
            if not node.fields or step not in node.fields:
                return Position(self.path, *start)
            start, node = node.fields[step]
        return Position(self.path, *(node.start if node.fields is None and not of_key else start))

    def diagnostic(
        self, problem: Problem, within: FieldPath = (0,), severity: Severity = "error"
    ) -> Diagnostic:
        position = self.position(within + problem.path, of_key=problem.of_key)
        line = self._shown(position.line)
        return Diagnostic(position, problem.message, problem.hint, severity, line, check=problem.check)

    def _explain(self, error: ParseError) -> Diagnostic:
        message = error.message
        hint = next((fix for sign, fix in _FIXES.items() if sign in message), error.hint)
        position = Position(self.path, *error.at)
        if isinstance(error, OverLimit):  # the file may be huge, so its lines are not split to show one
            return Diagnostic(position, message)
        if error.first:
            message += f", first set at {Position(self.path, *error.first)}"
        else:
            if position.line > 1 and _FAILS_LATER.match(_text(self).line(position.line - 1)):
                position = Position(self.path, position.line - 1)
            line = _text(self).line(position.line)
            causes = (cause[1:] for cause in _CAUSES if re.search(cause[0], line))
            message, hint = next(causes, (message, hint))
        return Diagnostic(position, message, hint, source=self._shown(position.line))

    def _shown(self, number: int) -> str:
        text = _text(self)
        line = text.line(number)
        return "" if text.secret or len(line) > _LONGEST_LINE else line


class _Text(NamedTuple):
    lines: list[bytes]
    secret: bool

    def line(self, number: int) -> str:
        return self.lines[number - 1].decode(errors="replace") if number <= len(self.lines) else ""


@lru_cache(maxsize=4)
def _text(file: YamlFile) -> _Text:
    # A Secret is recognised from the raw bytes, because the file may not parse or may misspell the kind.
    data = file.data.replace(b"\0", b"")
    secret = (
        _SECRET_KIND.search(data) is not None
        or len(_DATA_FIELD.findall(data)) > len(_CONFIG_MAP_KIND.findall(data))
        or not (file.path == "gitops.yaml" or _ANY_KIND.search(data))
    )
    return _Text(re.split(rb"\r\n|[\r\n]|\xc2\x85|\xe2\x80[\xa8\xa9]", file.data), secret)


@lru_cache(maxsize=4)
def _outline(file: YamlFile) -> _Node:
    next_event = events(file.data)
    documents: dict[str | int, tuple[LineColumn, _Node]] = {}
    while type(next_event()) is DocumentStartEvent:
        node = _node(next_event(), next_event, {})
        documents[len(documents)] = node.start, node
        next_event()
    return _Node((1, 1), documents)


def _node(event: Any, next_event: Callable[[], Any], anchors: dict[str, _Node]) -> _Node:
    if isinstance(event, AliasEvent):
        return anchors[str(event.anchor)]
    fields: dict[str | int, tuple[LineColumn, _Node]] = {}
    while not isinstance(event, ScalarEvent) and not isinstance(first := next_event(), CollectionEndEvent):
        node = _node(first, next_event, anchors)
        if not isinstance(event, MappingStartEvent):
            fields[len(fields)] = node.start, node
            continue
        value = _node(next_event(), next_event, anchors)
        if not isinstance(first, ScalarEvent):
            continue
        key = first.value if first.style or first.tag else resolve_key(first.value)
        if key == "<<" and value.fields:
            for merged in [each for _, each in value.fields.values()][::-1] if 0 in value.fields else [value]:
                fields.update(merged.fields or {})
        else:
            fields[key] = node.start, value
    node = _Node(line_column(event.start_mark), None if isinstance(event, ScalarEvent) else fields)
    if event.anchor:
        anchors[event.anchor] = node
    return node


def forget_texts() -> None:
    """Clears the caches of scalars and positions, which can be many times the size of the files."""
    for cached in (_outline, _text, resolve, resolve_key):
        cached.cache_clear()
