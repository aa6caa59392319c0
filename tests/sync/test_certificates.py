"""When a chart's generated certificates are made again."""

from datetime import UTC, datetime, timedelta

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509 import CertificateBuilder

from gitops_ctl.sandbox.certificates import Identity
from gitops_ctl.sync.random_values.certificates import to_renew


def generated(name):
    identity = Identity.create(name)
    key = identity.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return identity.certificate, identity.certificate.public_bytes(Encoding.PEM).decode(), key.decode()


def test_a_certificate_goes_with_its_key_and_leaves_other_authorities_alone():
    certificate, old, old_key = generated("a")
    _, new, new_key = generated("a")
    pems = {"crt": (new, old), "key": (new_key, old_key), "other": (generated("b")[1], generated("b")[1])}
    now = certificate.not_valid_before_utc + timedelta(days=1)
    assert to_renew(pems, now) == []
    assert to_renew(pems | {"key": (new_key, None)}, now) == ["crt", "key"]
    assert to_renew(pems | {"crt": (new, generated("renamed")[1])}, now) == ["crt", "key"]


def test_a_certificate_is_renewed_in_the_last_tenth_of_its_life():
    identity, start = Identity.create("a"), datetime(2030, 1, 1, tzinfo=UTC)
    name = identity.certificate.subject

    def valid_from(day):
        period = start + timedelta(days=day), start + timedelta(days=day + 100)
        builder = CertificateBuilder(name, name, identity.key.public_key(), 1)
        signed = builder.not_valid_before(period[0]).not_valid_after(period[1]).sign(identity.key, SHA256())
        return signed.public_bytes(Encoding.PEM).decode()

    for day, renewed in ((89, []), (91, ["crt"])):
        assert to_renew({"crt": (valid_from(day), valid_from(0))}, start + timedelta(days=day)) == renewed
