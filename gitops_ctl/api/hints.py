"""Suggests the name that a mistyped one was meant to be."""

import re
from collections.abc import Iterable
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_LONGEST = 253


def closest(word: object, known: Iterable[str]) -> str | None:
    """The known name that `word` misspells or abbreviates.

    Names are compared word by word, so `livenessPath` never suggests `readinessPath`, nor `min` `max`.
    """
    typed = _words(str(word)[:_LONGEST])
    scored = ((distance, name) for name in known if (distance := _distance(typed, _words(name))) is not None)
    return min(scored, default=(0, None))[1]


def did_you_mean(word: object, known: Iterable[str]) -> str:
    found = closest(word, known)
    return f"did you mean `{found}`?" if found else ""


@lru_cache(maxsize=2048)
def _words(name: str) -> tuple[str, ...]:
    return tuple(each.lower() for each in _WORD.findall(name))


def _distance(typed: tuple[str, ...], meant: tuple[str, ...]) -> int | None:
    """How far one name is from the other. None if it is too far to be the same name."""
    whole, other = "".join(typed), "".join(meant)
    if whole == other:
        return 0 if whole else None
    if min(len(whole), len(other)) > 2 and _within(whole, other, 1):
        return 1
    if len(typed) != len(meant):
        return None
    differing = [sorted(pair, key=len) for pair in zip(typed, meant, strict=True) if pair[0] != pair[1]]
    if len(differing) <= 2 and all(_same_word(*pair) for pair in differing):
        return 1 + sum(1 + len(longer) - len(shorter) for shorter, longer in differing)
    return None


def _same_word(shorter: str, longer: str) -> bool:
    if len(shorter) < 3:
        return False
    abbreviated = longer.startswith(shorter) or longer == f"{shorter[:-1]}ies"
    return abbreviated or _within(shorter, longer, 2 if len(longer) >= 8 else 1)


def _within(one: str, other: str, edits: int) -> bool:
    """Whether that many insertions, deletions, replacements or swaps of neighbours make the two equal."""
    if abs(len(one) - len(other)) > edits:
        return False
    if one == other or not edits:
        return one == other
    same = next((index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), None)
    if same is None:
        return True
    one, other = one[same:], other[same:]
    tries = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        tries.append((one[2:], other[2:]))
    return any(_within(*rest, edits - 1) for rest in tries)
