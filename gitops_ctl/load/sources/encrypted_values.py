"""Keeping a chart's encrypted values inside its Secrets, where no diff or rendered file shows them."""

import re
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

from gitops_ctl.load.sources.build import BuildError, Built
from gitops_ctl.load.sources.values import ENCRYPTED, leaves, with_value
from gitops_ctl.model.diagnostics import FieldPath
from gitops_ctl.model.redaction import is_secret

_KEEP_IN_SECRETS = (
    "encrypt only the values that the chart puts in a Secret, or use its option for an existing one"
)


def _base64_forms(text: str) -> list[str]:
    """What the text's base64 holds, at each of the three offsets that it can have in a longer one."""
    return [b64encode(b"." * shift + text.encode()).decode()[4:-4] for shift in range(3)]


_SHOWS_ENCRYPTED = re.compile("|".join(map(re.escape, [ENCRYPTED, *_base64_forms(ENCRYPTED)])), re.IGNORECASE)


def check_placeholders(objects: Sequence[Built]) -> None:
    """Raises BuildError if the placeholder of an encrypted value is outside a Secret's data. Needs no key."""
    for each in objects:
        for at, value in leaves(each.obj):
            if _SHOWS_ENCRYPTED.search(f"{at}{value}") and not _is_secret_data(each.obj, at):
                raise _leak(each, at)


def with_decrypted(public: Sequence[Built], secret: Sequence[Built]) -> list[Built]:
    """The objects as rendered with placeholders, with the Secrets as rendered with the real values."""
    if [(each.kind, each.name) for each in secret] != [(each.kind, each.name) for each in public]:
        raise BuildError("which objects the chart makes depends on an encrypted value", _KEEP_IN_SECRETS)
    return [_merged(*pair) for pair in zip(public, secret, strict=True)]


def _merged(shown: Built, real: Built) -> Built:
    public, secret, fresh = dict(leaves(shown.obj)), dict(leaves(real.obj)), real.fresh
    if public.keys() != secret.keys():
        message = f"the fields of {shown.kind}/{shown.name} depend on an encrypted value"
        raise BuildError(message, _KEEP_IN_SECRETS)
    for at, value in public.items():
        if value != secret[at] and not _is_secret_data(shown.obj, at):
            if at[-2:-1] != ("annotations",) or not re.fullmatch("[0-9a-f]{6,}", str(value)):
                raise _leak(shown, at)
            # A secret could be guessed from a checksum that has nothing random in it.
            if fresh and dict(leaves(fresh)).get(at) == secret[at]:
                fresh = with_value(fresh, at, value)
    decrypted = real.obj if real.obj != shown.obj and is_secret(real.obj) else None
    return Built(shown.obj, shown.written_in, decrypted, fresh)


def _is_secret_data(obj: Any, at: FieldPath) -> bool:
    return isinstance(obj, dict) and is_secret(obj) and len(at) == 2 and at[0] in ("data", "stringData")


def _leak(built: Built, at: FieldPath) -> BuildError:
    where = f"{'.'.join(map(str, at))} of {built.kind}/{built.name}"
    return BuildError(f"an encrypted value would show in {where}", _KEEP_IN_SECRETS, ("spec", "valuesFiles"))
