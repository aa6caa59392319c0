"""A field in which a chart puts random values: its fixed text, and the holes in between. Pure."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from gitops_ctl.load.sources.probe import RANDOM, SALTED, decoded
from gitops_ctl.model.diagnostics import FieldPath
from gitops_ctl.model.identity import Key, Object, digest


def encoded(text: str) -> str:
    return b64encode(text.encode()).decode()


_HOLE = re.compile(rf"((?i:{RANDOM})|{SALTED}[0-9a-f]*|{encoded(RANDOM)})")


@dataclass(frozen=True, slots=True)
class RandomField:
    key: Key
    path: FieldPath
    steps: tuple[str | int, ...]  # the path, with a list's item given by its name if it has one
    template: Any  # with placeholders
    fresh: Any
    is_base64: bool = False
    fixed: Sequence[str] = ()  # the text around the holes
    # Each hole's name and fresh value. None if the whole field is computed from random values, as a hash is.
    holes: dict[str, str] | None = None

    @property
    def name(self) -> str:
        return f"{self.key} {'.'.join(map(str, self.steps))}"

    @property
    def basis(self) -> str:
        """Changes when anything but chance changes the field."""
        return digest(self.template)

    @property
    def is_annotation(self) -> bool:
        return self.path[-2:-1] == ("annotations",)

    def filled(self, values: dict[str, str]) -> str:
        holes = (values[name] for name in self.holes or ())
        text = self.fixed[0] + "".join(map("".join, zip(holes, self.fixed[1:], strict=True)))
        return encoded(text) if self.is_base64 else text

    def value_in(self, obj: Object | None) -> Any:
        value: Any = obj
        for index, step in zip(self.path, self.steps, strict=True):
            if isinstance(value, dict):
                value = value.get(step)
            elif isinstance(value, list) and isinstance(index, int):
                value = dict(zip(_item_steps(value), value, strict=True)).get(step)
            else:
                return None
        return value

    def fits(self, value: Any) -> bool:
        """Whether a live field differs from this one by chance alone."""
        if self.holes is None:
            return value is not None
        return (found := self.holes_in(value)) is not None and self.filled(found) == value

    def holes_in(self, value: Any) -> dict[str, str] | None:
        """The values that a live field has in the holes. None if they cannot be told from the rest of it."""
        text = decoded(value) if self.is_base64 and isinstance(value, str) else value
        if not isinstance(text, str) or self.holes is None:
            return None
        if not any(self.fixed):
            return dict(zip(self.holes, [text], strict=False)) if len(self.holes) == 1 else None
        for found in (_split(text, self.fixed), _split_by_line(text, self.fixed)):
            if found and all(map(_is_like, found, self.holes.values())):
                return dict(zip(self.holes, found, strict=True))
        return None


def random_fields(key: Key, body: Object, fresh: Object) -> Iterator[RandomField]:
    for path, steps, template, value in _differences(body, fresh, (), ()):
        yield _field(key, path, steps, template, value)


def _differences(
    template: Any, fresh: Any, path: FieldPath, steps: FieldPath
) -> Iterator[tuple[FieldPath, FieldPath, Any, Any]]:
    if template == fresh:
        return
    if isinstance(template, dict) and isinstance(fresh, dict) and template.keys() == fresh.keys():
        for name in template:
            yield from _differences(template[name], fresh[name], (*path, name), (*steps, name))
    elif isinstance(template, list) and isinstance(fresh, list) and len(template) == len(fresh):
        for index, step in enumerate(_item_steps(template)):
            yield from _differences(template[index], fresh[index], (*path, index), (*steps, step))
    else:
        yield path, steps, template, fresh


def _item_steps(items: list[Any]) -> Sequence[str | int]:
    names = [each["name"] for each in items if isinstance(each, dict) and isinstance(each.get("name"), str)]
    return names if len(set(names)) == len(items) else range(len(items))


def _field(key: Key, path: FieldPath, steps: FieldPath, template: Any, fresh: Any) -> RandomField:
    if isinstance(template, str) and isinstance(fresh, str):
        for is_base64, pattern, text in ((True, decoded(template), decoded(fresh)), (False, template, fresh)):
            pieces = _HOLE.split(pattern or "")
            if text is not None and len(pieces) > 1 and (values := _split(text, pieces[::2])):
                holes = dict(zip(_hole_names(pieces), values, strict=True))
                return RandomField(key, path, steps, template, fresh, is_base64, pieces[::2], holes)
    return RandomField(key, path, steps, template, fresh)


def _hole_names(pieces: list[str]) -> Iterator[str]:
    """A hole is named by the word before it, so that it is found again when other lines change."""
    labels = [
        hole if hole.startswith(SALTED) else "".join(re.findall(r"\w+", before.rpartition("\n")[2])[-1:])
        for before, hole in zip(pieces[::2], pieces[1::2], strict=False)
    ]
    total, seen = Counter(labels), Counter[str]()
    for label in labels:
        seen[label] += 1
        yield f"{label} {seen[label]}/{total[label]}"


def _split(text: str, fixed: Sequence[str]) -> list[str] | None:
    """What lies between the fixed parts. Of holes that touch, the last one gets it all."""
    start, end = len(fixed[0]), len(text) - len(fixed[-1])
    if start > end or not text.startswith(fixed[0]) or not text.endswith(fixed[-1]):
        return None
    values = []
    for part in fixed[1:-1]:
        if (found := text.find(part, start, end)) < 0:
            return None
        values.append(text[start:found])
        start = found + len(part)
    return [*values, text[start:end]]


def _split_by_line(text: str, fixed: Sequence[str]) -> list[str] | None:
    """Like `_split`, where the lines with no hole may differ."""
    values = []
    for line in "\0".join(fixed).split("\n"):
        if "\0" in line:
            fits = [found for each in text.split("\n") if (found := _split(each, line.split("\0")))]
            if len(fits) != 1:
                return None
            values += fits[0]
    return values if len(values) == len(fixed) - 1 else None


def _is_like(found: str, fresh: str) -> bool:
    """Guards against a hole that has swallowed fixed text which the commit removes."""
    if "-----BEGIN " in fresh:
        return found.startswith("-----BEGIN ") and found.rstrip().endswith("-----")
    return "\n" not in found and (len(found) == len(fresh) or re.fullmatch(r"[\w+/]+=*", found) is not None)
