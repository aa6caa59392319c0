"""Changing values in a YAML or JSON file, and leaving every other byte as it is."""

import codecs
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from gitops_ctl.model.diagnostics import Fatal, FieldPath, InvalidRepo
from gitops_ctl.yamlio.scalars import needs_quotes
from gitops_ctl.yamlio.yaml_file import YamlFile

_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LINE_START = re.compile("(?:^|\r\n|[\r\n\x85\u2028\u2029])\ufeff?")
# A one-word scalar, after its anchor, its tag and the header of a block, if it has those.
_SCALAR = re.compile(
    r"""(?:[&!]\S+\s+)*(?:[|>][-+]?\s+)?(?P<value>"[^"\r\n]*"|'[^'\r\n]*'|[^\s,\]}#]*)""",
)


class Replacement(NamedTuple):
    """One word that changes inside a longer text, such as an image in an inline patch."""

    old: re.Pattern[str]
    new: str


Values = Mapping[FieldPath, str | Replacement]
"""The new value of each field. A path starts with the document's number; its last key may be missing."""


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


class YamlText:
    def __init__(self, path: str, data: bytes) -> None:
        """Raises InvalidRepo if the file does not parse."""
        self.path = path
        self._file = YamlFile(path, data)
        self.documents = self._file.documents()
        self._encoding = _ENCODINGS.get(data[:2], "utf-8")
        self._text = data.decode(self._encoding)
        self._lines = [found.end() for found in _LINE_START.finditer(self._text)]
        self._newline = "\r\n" if "\r\n" in self._text else "\n"

    def with_values(self, values: Values) -> bytes:
        """Raises Fatal unless reading the result gives exactly these changes."""
        return self._checked(self._spliced(values), with_values_set(self.documents, values), values)

    def with_copy(self, number: int, values: Values) -> bytes:
        """The file with a copy of one document at its end. `values` are set in the copy only."""
        changed = YamlText(self.path, self.with_values(values))
        start = changed._lines[changed._file.position((number,)).line - 1]
        after = re.compile(r"^(---|\.\.\.)(\s|$)", re.MULTILINE).search(changed._text, start + 1)
        copy = changed._text[start : after.start() if after else None].removeprefix("---").strip("\r\n")
        text = self._newline.join([self._text.rstrip("\r\n"), "---", copy, ""])
        return self._checked(text, [*self.documents, changed.documents[number]], values)

    def _checked(self, text: str, expected: list[Any], values: Values) -> bytes:
        data = text.encode(self._encoding)
        try:
            if YamlFile(self.path, data).documents() == expected:
                return data
        except InvalidRepo:
            pass
        raise Fatal(
            f"{self._file.position(next(iter(values)))}: cannot change this value and nothing else, "
            "as when an anchor shares it with another field: edit the file by hand"
        )

    def _spliced(self, values: Values) -> str:
        # A set, since the aliases of one anchor all lead to the same place.
        splices = {splice for path, value in values.items() for splice in self._splices(path, value)}
        pieces, done = [], 0
        for start, end, text in sorted(splices):
            pieces += [self._text[done:start], text]
            done = end
        return "".join([*pieces, self._text[done:]])

    def _splices(self, path: FieldPath, value: str | Replacement) -> Iterator[_Splice]:
        parent = value_at(self.documents, path[:-1])
        if isinstance(value, Replacement):
            found = value.old.finditer(self._text, self._offset(path))
            for _, each in zip(value.old.finditer(parent[path[-1]]), found, strict=False):
                yield _Splice(*each.span(), each.expand(value.new))
        elif path[-1] in parent:
            start, end = self._span(path)
            space = " " * (start == end and self._text[start - 1] == ":")
            yield _Splice(start, end, space + self._quoted(value, self._text[start:end]))
        else:
            last = [key for key, each in parent.items() if isinstance(each, str)][-1]
            yield self._insertion((*path[:-1], last), str(path[-1]), value)

    def _insertion(self, sibling: FieldPath, key: str, value: str) -> _Splice:
        entry = f"{self._quoted(key)}: {self._quoted(value)}"
        _, end = self._span(sibling)
        if self._text[end:].lstrip()[:1] in (",", "}"):
            return _Splice(end, end, f", {entry}")
        end += len(self._text[end:].partition(self._newline)[0])
        indent = " " * (self._file.position(sibling, of_key=True).column - 1)
        return _Splice(end, end, f"{self._newline}{indent}{entry}")

    def _quoted(self, value: str, old: str = "") -> str:
        if old.startswith("'"):
            return f"'{value}'"
        is_json = self.path.lower().endswith(".json")
        return json.dumps(value) if is_json or old.startswith('"') or needs_quotes(value) else value

    def _offset(self, path: FieldPath) -> int:
        position = self._file.position(path)
        return self._lines[position.line - 1] + position.column - 1

    def _span(self, path: FieldPath) -> tuple[int, int]:
        found = _SCALAR.match(self._text, self._offset(path))
        assert found  # every part of the pattern is optional
        return found.span("value")


def value_at(data: Any, path: Sequence[str | int]) -> Any:
    for step in path:
        data = data[step]
    return data


def with_values_set(data: Any, values: Values) -> Any:
    data = deepcopy(data)
    for path, value in values.items():
        parent, key = value_at(data, path[:-1]), path[-1]
        parent[key] = value.old.sub(value.new, parent[key]) if isinstance(value, Replacement) else value
    return data
