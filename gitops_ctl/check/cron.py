"""Checks a CronJob's schedule as the API server parses it."""

import re
from functools import lru_cache

_MACRO = re.compile(
    r"@(yearly|annually|monthly|weekly|daily|midnight|hourly|every [-+]?(0|([0-9.]+(ns|us|µs|ms|s|m|h))+))"
)
_TERM = re.compile(r"(?:[*?](?:-[^/]*)?|\+?(\w{1,9})(?:-\+?(\w{1,9}))?)(?:/\+?([0-9]{1,9}))?", re.ASCII)
_FIELDS = (
    ("minute", 0, 59, ""),
    ("hour", 0, 23, ""),
    ("day of the month", 1, 31, ""),
    ("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    ("day of the week", 0, 6, "sun mon tue wed thu fri sat"),
)


@lru_cache(maxsize=256)
def schedule_fault(schedule: str) -> tuple[str, str] | None:
    """What is wrong with the schedule, and the fix. None if it is valid."""
    if "TZ=" in schedule:
        return "a schedule cannot name a time zone", "set `timeZone` beside it"
    if schedule.startswith("@"):
        known = "use @hourly, @daily, @weekly, @monthly, @yearly, or like `@every 2h`"
        return None if _MACRO.fullmatch(schedule) else ("unknown schedule", known)
    if len(fields := schedule.split()) != len(_FIELDS):
        order = ", ".join(name for name, *_ in _FIELDS)
        return f"a schedule has 5 fields, not {len(fields)}", f"they are {order}"
    for text, (name, least, most, words) in zip(fields, _FIELDS, strict=True):
        named = {word: number for number, word in enumerate(words.split(), least)}
        if not all(_is_term(term, least, most, named) for term in text.split(",") if term):
            hint = f"use `*`, a number from {least} to {most}, a range like 1-5, or a step like */2"
            return f"`{text[:40]}` is not a valid {name}", hint
    return None


def _is_term(term: str, least: int, most: int, named: dict[str, int]) -> bool:
    if (found := _TERM.fullmatch(term)) is None or int(found[3] or 1) == 0:
        return False
    ends = [
        int(each) if each.isdigit() else named.get(each.lower(), -1) for each in found.groups()[:2] if each
    ]
    return [least, *ends, most] == sorted([least, *ends, most])
