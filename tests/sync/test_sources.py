"""Charts, overlays and baselines on a real server."""

from base64 import b64decode

import pytest
from cryptography import x509

from tests.load.sources.making import DEPLOYMENT, PASSWORD, helm_chart, program, text_of, write_chart
from tests.support.names import unique
from tests.support.specs import document, team

# The authority is in the webhook alone, so a crash before that object would lose it.
OPERATOR = """\
{{- $ca := genCA "operator-ca" 365 }}
{{- $cert := genSignedCert "operator" nil (list .Values.host) 365 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data:
  tls.crt: {{ $cert.Cert | b64enc }}
  tls.key: {{ $cert.Key | b64enc }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: "{{ .Release.Namespace }}"}
webhooks:
  - name: check.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: {{ .Release.Namespace }}, name: operator}
      caBundle: {{ $ca.Cert | b64enc }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: prepare
  annotations: {helm.sh/hook: pre-install}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: prepare, image: "registry.example.com/prepare:1.0"}]
"""


@pytest.fixture(autouse=True)
def _empty_cache(tools, session_cluster, home, monkeypatch):
    monkeypatch.setenv("GITOPS_CTL_CACHE_DIR", str(home / "cache"))


def sync(repo, *args):
    repo.commit()
    done = repo.run("sync", "--once", *args)
    assert done.returncode == 0, done.output
    return done


def objects_written(proxy, namespace):
    return [each for each in proxy.writes() if namespace in each.path]


def test_a_helm_release_moves_in_untouched_and_keeps_its_password_through_changes(repo, cluster, proxy):
    namespace = cluster.namespace()
    write_chart(repo, "charts/shop", PASSWORD)
    program(
        repo,
        "helm",
        "install",
        "shop",
        "charts/shop",
        f"-n={namespace}",
        f"--kubeconfig={cluster.kubeconfig}",
    )
    password = text_of(cluster.get("Secret", namespace, "login"), "password")
    pods = cluster.get("Deployment", namespace, "web")["spec"]["template"]

    repo.write("specs/shop.yaml", helm_chart(namespace, "shop", "../charts/shop"))
    preview = repo.run("diff", "--live", "--adopt")
    assert "checksum" not in preview.output and password not in preview.output
    sync(repo, "--adopt")
    assert cluster.get("Deployment", namespace, "web")["spec"]["template"] == pods
    proxy.clear()
    sync(repo)
    assert objects_written(proxy, namespace) == []

    cluster.delete("Secret", namespace, "login")
    repo.write("specs/shop.yaml", helm_chart(namespace, "shop", "../charts/shop", values={"level": "debug"}))
    sync(repo)
    login = cluster.get("Secret", namespace, "login")
    assert text_of(login, "password") == password
    assert text_of(login, "app.ini") == f"level = debug\nurl = postgres://app:{password}@db/shop\n"
    assert cluster.get("Deployment", namespace, "web")["spec"]["template"] != pods


def test_an_operator_keeps_a_matching_authority_and_certificate_and_goes_before_its_app(repo, cluster, proxy):
    namespace, group = cluster.namespace(), f"{unique('probes')}.example.com"
    schema = {"openAPIV3Schema": {"type": "object"}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    spec = {
        "group": group,
        "names": {"kind": "Probe", "plural": "probes"},
        "scope": "Namespaced",
        "versions": versions,
    }
    crd = document("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, f"probes.{group}", spec=spec)
    write_chart(repo, "operator", {"all": OPERATOR, "web": DEPLOYMENT}, {"host": "one.example.com"})
    repo.write("operator/crds/probes.yaml", crd)
    repo.write("app/probe.yaml", document(f"{group}/v1", "Probe", None, "a"))
    entries = [{"path": "operator"}, {"path": "app", "dependsOn": ["operator"]}]
    repo.settings(specs=[each | {"namespace": namespace} for each in entries])

    def verified():
        webhook = cluster.get("ValidatingWebhookConfiguration", namespace)["webhooks"][0]
        authority = x509.load_pem_x509_certificate(b64decode(webhook["clientConfig"]["caBundle"]))
        pem = text_of(cluster.get("Secret", namespace, "tls"), "tls.crt")
        certificate = x509.load_pem_x509_certificate(pem.encode())
        certificate.verify_directly_issued_by(authority)
        return certificate

    sync(repo)
    written = [each.path.rpartition("/")[2] for each in objects_written(proxy, namespace)]
    order = [written.index(name) for name in ("operator-random-values", "tls", "a")]
    assert order == sorted(order) and written.index("prepare") < written.index("web")
    first = verified()
    cluster.delete("ValidatingWebhookConfiguration", namespace)
    sync(repo)
    assert verified() == first

    repo.write("operator/values.yaml", {"host": "two.example.com"})
    sync(repo)
    names = verified().extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert names.get_values_for_type(x509.DNSName) == ["two.example.com"]


def test_a_baseline_gives_each_teams_default_account_a_pull_secret(repo, cluster):
    first, later = unique("team"), unique("team")
    repo.settings(specs=["specs", {"path": "baseline", "forEachTeam": {}}])
    account = document("v1", "ServiceAccount", None, "default", imagePullSecrets=[{"name": "pull"}])
    deny = document("networking.k8s.io/v1", "NetworkPolicy", None, "deny", spec={"podSelector": {}})
    repo.write("baseline/all.yaml", account, deny)
    for name in (first, later):
        repo.write(f"specs/{name}.yaml", team(name))
        sync(repo)
        assert cluster.get("ServiceAccount", name, "default")["imagePullSecrets"] == [{"name": "pull"}]
        assert cluster.get("NetworkPolicy", name, "deny")
    repo.remove(f"specs/{later}.yaml")
    sync(repo)
    assert (cluster.get("TeamNamespace", later), bool(cluster.get("NetworkPolicy", first, "deny"))) == (
        None,
        True,
    )
