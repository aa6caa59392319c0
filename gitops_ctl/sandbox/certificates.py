"""The sandbox's own certificate authority."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple, Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID


class Identity(NamedTuple):
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @classmethod
    def create(cls, name: str, issuer: Self | None = None, addresses: Sequence[str] = ("127.0.0.1",)) -> Self:
        """A self-signed CA or, with an issuer, a certificate for a client or a server at `addresses`."""
        key = ec.generate_private_key(ec.SECP256R1())
        signer = issuer.key if issuer else key
        subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
        now = datetime.now(UTC)
        hosts = [x509.DNSName("localhost"), *(x509.IPAddress(ip_address(each)) for each in addresses)]
        usage = x509.KeyUsage(
            digital_signature=True,
            key_cert_sign=issuer is None,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            crl_sign=False,
            encipher_only=False,
            decipher_only=False,
        )
        # From Python 3.13 on, ssl refuses a chain without the key usage and the key identifiers.
        certificate = (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(issuer.certificate.subject if issuer else subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + timedelta(days=365))
            .add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
            )
            .sign(signer, hashes.SHA256())
        )
        return cls(certificate, key)

    @classmethod
    def load(cls, stem: Path) -> Self:
        key = serialization.load_pem_private_key(stem.with_suffix(".key").read_bytes(), password=None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        return cls(x509.load_pem_x509_certificate(stem.with_suffix(".crt").read_bytes()), key)

    def save(self, stem: Path) -> None:
        """Writes `<stem>.crt` and `<stem>.key`."""
        pem = serialization.Encoding.PEM
        stem.with_suffix(".crt").write_bytes(self.certificate.public_bytes(pem))
        stem.with_suffix(".key").write_bytes(
            self.key.private_bytes(
                pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
            )
        )
