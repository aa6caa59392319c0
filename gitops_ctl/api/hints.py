"""Suggests the name that a mistyped one was meant to be."""

from collections.abc import Iterable


def closest(word: object, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches  # imported late, as valid input never needs it

    by_folded = {each.lower(): each for each in known}
    found = get_close_matches(str(word)[:253].lower(), by_folded, n=1, cutoff=0.7)
    return by_folded[found[0]] if found else None


def did_you_mean(word: object, known: Iterable[str]) -> str:
    found = closest(word, known)
    return f"did you mean `{found}`?" if found else ""
