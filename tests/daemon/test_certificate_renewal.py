"""A daemon that gets no commit still renews a chart's generated certificate."""

from datetime import UTC, datetime, timedelta

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import CertificateBuilder, Name

from gitops_ctl.sandbox.certificates import Identity
from tests.load.sources.making import helm_chart, text_of, write_chart
from tests.support.specs import document

SECRET = """\
apiVersion: v1
kind: Secret
metadata: {name: ca}
data:
  crt: {{ (genCA "ca" 100).Cert | b64enc }}
"""
EVERY_SECOND = "from gitops_ctl.load import snapshot\nsnapshot.CERTIFICATE_CHECK_SECONDS = 1\n"


def test_it_is_renewed_when_its_last_tenth_begins(repo, cluster, tools, tmp_path, eventually):
    home, key, name = cluster.namespace(), Identity.create("ca").key, Name.from_rfc4514_string("CN=ca")
    write_chart(repo, "charts/ca", {"secret": SECRET})
    repo.write("specs/ca.yaml", helm_chart(home, "ca", "../charts/ca"))
    repo.commit()
    (tmp_path / "sitecustomize.py").write_text(EVERY_SECOND)
    due = datetime.now(UTC) + timedelta(seconds=8)
    builder = CertificateBuilder(name, name, key.public_key(), 1).not_valid_before(due - timedelta(days=90))
    pem = builder.not_valid_after(due + timedelta(days=10)).sign(key, SHA256()).public_bytes(Encoding.PEM)
    secret = document("v1", "Secret", home, "ca", stringData={"crt": pem.decode()})
    cluster.apply(secret, manager="helm")

    repo.start("sync", "--adopt", env={"PYTHONPATH": str(tmp_path)})
    eventually(lambda: text_of(cluster.get(secret), "crt") != pem.decode())
    assert datetime.now(UTC) >= due - timedelta(seconds=1)  # a certificate's times are whole seconds
