"""Which of a chart's generated certificates can no longer be kept. Pure."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from gitops_ctl.load.sources.probe import decoded

T = TypeVar("T")


def to_renew(pems: Mapping[T, tuple[str, str | None]], now: datetime) -> list[T]:
    """Given each certificate and key as it is fresh and as it is kept, those that must take the fresh one.

    An authority, the certificates that it signed and their keys only work together, so they change together.
    """
    certificates = {name: found for name, (fresh, _) in pems.items() if (found := _certificate(fresh))}
    groups = defaultdict(list)
    for name, (fresh, _) in pems.items():
        if certificate := certificates.get(name) or _certificate_of_key(fresh, list(certificates.values())):
            groups[certificate.issuer].append(name)

    def is_outdated(name: T) -> bool:
        if (kept := pems[name][1]) is None:
            return True
        old, new = _certificate(kept), certificates.get(name)
        return bool(old and new and (not _names(new) <= _names(old) or _is_running_out(old, new, now)))

    due = (group for group in groups.values() if any(pems[name][1] for name in group))
    return [name for group in due if any(map(is_outdated, group)) for name in group]


def _pem(text: str) -> bytes:
    return re.sub(r"\n[ \t]+", "\n", decoded(text) or text).encode()


def _certificate(text: str) -> x509.Certificate | None:
    with suppress(ValueError):
        return x509.load_pem_x509_certificate(_pem(text))
    return None


def _certificate_of_key(text: str, certificates: list[x509.Certificate]) -> x509.Certificate | None:
    with suppress(ValueError, TypeError):
        public = load_pem_private_key(_pem(text), None, unsafe_skip_rsa_key_validation=True).public_key()
        return next((each for each in certificates if each.public_key() == public), None)
    return None


def _names(certificate: x509.Certificate) -> set[object]:
    values = (each.value for each in certificate.extensions)
    alternatives = (
        name for value in values if isinstance(value, x509.SubjectAlternativeName) for name in value
    )
    return {certificate.subject, *alternatives}


def _is_running_out(old: x509.Certificate, new: x509.Certificate, now: datetime) -> bool:
    """In the last tenth of its life."""
    end = old.not_valid_after_utc
    return end - now < (end - old.not_valid_before_utc) / 10 and new.not_valid_after_utc > end
