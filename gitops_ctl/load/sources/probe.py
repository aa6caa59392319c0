"""Finding a chart's random values, by rendering it a second time with its random functions replaced.

The probe prints a placeholder wherever the chart prints a random value, and is the same each time. So it is
what `rendered/` shows, and it changes exactly when something real changes, even inside a checksum.
"""

import re
from base64 import b64decode
from collections.abc import Iterator, Mapping
from typing import Any

from gitops_ctl.load.sources.values import leaves
from gitops_ctl.model.diagnostics import FieldPath

RANDOM = "xxrandomxx"  # valid in a name, a label and plain YAML
SALTED = "xxsaltedxx"  # followed by the hexadecimal form of what is hashed

_PLACEHOLDER = f"printf `%[1]s` `{RANDOM}`"  # ignores further arguments
_CERTIFICATE = f"dict `Cert` `{RANDOM}` `Key` `{RANDOM}`"
_STAND_INS = {
    **dict.fromkeys(("randAlpha", "randAlphaNum", "randAscii", "randBytes", "randNumeric"), _PLACEHOLDER),
    **dict.fromkeys(("genPrivateKey", "shuffle"), _PLACEHOLDER),
    **{
        f"gen{what}{how}": _CERTIFICATE
        for what in ("CA", "SelfSignedCert", "SignedCert")
        for how in ("", "WithKey")
    },
    "uuidv4": f"`{RANDOM}`",
    "randInt": "min",
    "now": "(toDate `2006` `2000`)",
    "ago": _PLACEHOLDER,
    "bcrypt": f"printf `{SALTED}%x`",
    "htpasswd": f"printf `%s:{SALTED}%x`",
    "encryptAES": f"printf `{SALTED}%x%x`",
}
_LITERAL = rb'"(?:\\.|[^"\\\n])*+"|`[^`]*+`|/\*(?:(?!\*/|\{\{/\*).)*+\*/'
_ACTION = re.compile(rb"\{\{(?:%b|(?!\}\}|\{\{).)*+\}\}" % _LITERAL, re.DOTALL)
_NAME = re.compile("|".join(_STAND_INS).encode())
_REFUSALS = {"fail": "and ``", "required": "and"}  # `and` gives its first empty argument, or else its last


def may_be_random(text: bytes) -> bool:
    return b"{{" in text and _NAME.search(text) is not None and with_stand_ins(text) != text


def with_stand_ins(text: bytes) -> bytes:
    return _with_calls_replaced(text, _STAND_INS)


def without_refusals(text: bytes) -> bytes:
    """The template with `fail` and `required` letting everything through."""
    return _with_calls_replaced(text, _REFUSALS)


def _with_calls_replaced(text: bytes, functions: Mapping[str, str]) -> bytes:
    calls = re.compile(rb"%b|(?<![\w.$])(%b)\b" % (_LITERAL, "|".join(functions).encode()), re.DOTALL)

    def replaced(call: re.Match[bytes]) -> bytes:
        return functions[call[1].decode()].encode() if call[1] else call[0]

    return _ACTION.sub(lambda action: calls.sub(replaced, action[0]), text)


def decoded(text: str) -> str | None:
    """The text that this is the base64 of."""
    try:
        return b64decode(text, validate=True).decode()
    except ValueError:
        return None


def usable_texts(obj: Any) -> Iterator[tuple[FieldPath, str]]:
    """The texts that could serve as a secret. A random label or pod annotation only marks or rolls pods."""
    for at, value in leaves(obj):
        is_mark = at[-3:-1] == ("metadata", "labels") or at[-4:-1] == ("template", "metadata", "annotations")
        if isinstance(value, str) and not is_mark:
            yield at, value


def masked(real: Any, probed: Any) -> Any:
    """The real value, with the probe's wherever they differ by chance. `real` itself if they never do."""
    if real == probed:
        return real
    if isinstance(real, dict) and isinstance(probed, dict) and real.keys() == probed.keys():
        result: Any = {name: masked(value, probed[name]) for name, value in real.items()}
    elif isinstance(real, list) and isinstance(probed, list) and len(real) == len(probed):
        result = [masked(*pair) for pair in zip(real, probed, strict=True)]
    elif isinstance(real, str) and isinstance(probed, str):
        before, after = (decoded(real), decoded(probed)) if decoded(probed) else (real, probed)
        # A template for another program is printed as it stands, and `keys` gives its items in any order.
        is_fixed = (
            before
            and after
            and (
                with_stand_ins(before.encode()) == with_stand_ins(after.encode())
                or sorted(before) == sorted(after)
            )
        )
        result = real if is_fixed else probed
    else:
        result = probed
    return real if result == real else result
