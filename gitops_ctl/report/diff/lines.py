"""An object's changed fields as the lines of a diff, which the terminal and Markdown both show."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from gitops_ctl.diff.fields import Field
from gitops_ctl.report.text import inert
from gitops_ctl.yamlio.writer import dump

_CONTEXT = 2
_MOST_MATCHED = 2000  # lines; matching is quadratic at worst, so a longer stretch is shown as replaced


def field_lines(fields: list[Field]) -> Iterator[str]:
    """Each line starts with a sign of ours (+ - ~ or |), so users' text never begins one."""
    for field in fields:
        yield from value_lines(field.name, field.before, field.after)


def value_lines(name: str, before: Any, after: Any) -> Iterator[str]:
    return map(inert, _lines(name, before, after))


def _lines(name: str, before: Any, after: Any) -> Iterator[str]:
    old, new = _yaml(before), _yaml(after)
    if type(before) is type(after) and (len(old) > 1 or len(new) > 1):
        yield f"~ {name}:"
        yield from (f"{sign}   {line}" for sign, line in _compared(old, new))
        return
    for sign, value, lines in (("-", before, old), ("+", after, new)):
        if len(lines) == 1 and not (value and isinstance(value, dict | list)):
            yield f"{sign} {name}: {lines[0]}"
        elif lines:
            yield f"{sign} {name}:{' |' if isinstance(value, str) else ''}"
            yield from (f"{sign}   {line}" for line in lines)


def _yaml(value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str) and "\n" in value:
        return value.split("\n")
    return dump([value]).removesuffix("\n").removesuffix("\n...").split("\n")


def _compared(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    start = max(_shared(old, new) - _CONTEXT, 0)
    old, new = old[start:], new[start:]
    end = max(_shared(old[::-1], new[::-1]) - _CONTEXT, 0)
    old, new = old[: len(old) - end], new[: len(new) - end]
    if max(len(old), len(new)) > _MOST_MATCHED:
        yield from (("-", line) for line in old)
        yield from (("+", line) for line in new)
        return
    for number, hunk in enumerate(SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)):
        if number:
            yield "|", "…"
        for tag, old_from, old_to, new_from, new_to in hunk:
            yield from (("|" if tag == "equal" else "-", line) for line in old[old_from:old_to])
            if tag != "equal":
                yield from (("+", line) for line in new[new_from:new_to])


def _shared(old: list[str], new: list[str]) -> int:
    """How many lines the two begin with in common."""
    unequal = (index for index, (was, now) in enumerate(zip(old, new, strict=False)) if was != now)
    return next(unequal, min(len(old), len(new)))
