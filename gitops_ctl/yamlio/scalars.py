"""What an unquoted YAML scalar means to kubectl, whose rules are neither YAML 1.1 nor 1.2."""

import math
import re
from functools import lru_cache

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_SIGN_AFTER_PREFIX = re.compile(r"0b[-+][01]{1,63}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
# After a leading dot, an underscore counts only between digits.
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
# Strings to kubectl, but dates, base-60 or huge numbers to other readers of YAML.
_SPECIAL_ELSEWHERE = re.compile(
    r"\d{4}-\d\d?-\d\d?([Tt ].*)?|[-+]?0[xb][\da-fA-F_]+|[-+]?[\d_.]+([eE][-+]?\d+)|"
    r"[-+]?(\d[\d_]*(:[0-5]?\d)*(\.[\d_]*)?|\.[\d_]+)"
)
_NUMBER_STARTS = frozenset("+-.0123456789")


@lru_cache(maxsize=4096)  # the cache also lets equal strings share their memory
def resolve(text: str) -> Scalar:
    """The value of an unquoted scalar. Raises ValueError if JSON has no such value."""
    if text[:1] not in _NUMBER_STARTS:
        return _WORDS.get(text, text)
    if _NOT_FINITE.fullmatch(text):
        raise ValueError("Kubernetes has no infinite or undefined numbers")
    if text[0] == "." and not _FRACTION.fullmatch(text):
        return text
    digits = text.replace("_", "")
    if found := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if found["octal"] else 0)
        if -(2**63) <= whole < 2**63:
            return whole
        if 0 < whole < 2**64 and digits[0] != "+":
            return float(whole)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) <= 2**53 else number
    return int(digits[2:], 2) if _SIGN_AFTER_PREFIX.fullmatch(digits) else text


@lru_cache(maxsize=4096)
def resolve_key(text: str) -> str:
    """An unquoted key as JSON has it: `8080` is "8080", and `on` is "true"."""
    value = resolve(text)
    if value is None:
        raise ValueError("a key cannot be empty or null")
    if isinstance(value, str):
        if value[0] == "\xa0":
            raise ValueError("this line is indented with non-breaking spaces")
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int) and _INTEGER.fullmatch(text.replace("_", "")):
        return str(value)
    if f"{value:g}" != text:
        raise ValueError("this key is read as a number, and would be respelt")
    return text


def needs_quotes(text: str) -> bool:
    """Whether kubectl, or another reader of YAML, would take this string for something else."""
    if text[:1] not in _NUMBER_STARTS:
        return text in _WORDS or text in ("=", "<<") or text[0] == "\xa0"
    if _NOT_FINITE.fullmatch(text) or _SPECIAL_ELSEWHERE.fullmatch(text):
        return True
    return not isinstance(resolve(text), str)
