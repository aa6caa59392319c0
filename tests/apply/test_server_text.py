"""What the server says: its warnings are shown once, and no private value in a refusal is."""

from base64 import b64encode

from tests.support import plain
from tests.support.cluster import ApiFailure
from tests.support.plain import container_of, sync
from tests.support.specs import config_map, document

ADMISSION = "admissionregistration.k8s.io/v1"


def policy(cluster, ns, action, operation, resource, message):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": [resource]}
    match = {
        "resourceRules": [rule],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns}},
    }
    spec = {"matchConstraints": match, "validations": [{"expression": "false", "messageExpression": message}]}
    cluster.create(document(ADMISSION, "ValidatingAdmissionPolicy", None, ns, spec=spec))
    binding = {"policyName": ns, "validationActions": [action]}
    cluster.create(document(ADMISSION, "ValidatingAdmissionPolicyBinding", None, ns, spec=binding))


def test_a_refused_delete_or_change_leaks_no_secret_or_env_value(repo, cluster, eventually):
    ns = cluster.namespace()

    def job(token):
        obj = plain.job(ns, "migrate")
        container_of(obj).update(env=[{"name": "TOKEN", "value": token}], args=[f"--key={token[::-1]}"])
        return obj

    def is_refused():
        try:
            cluster.request("DELETE", f"/api/v1/namespaces/{ns}/secrets/login", {"dryRun": ["All"]})
        except ApiFailure:
            return True
        return False

    secret = document("v1", "Secret", ns, "login", stringData={"password": "hunter2"})
    repo.write("specs/a.yaml", secret, job("first-token"))
    policy(cluster, ns, "Deny", "DELETE", "secrets", "'keep ' + oldObject.data.password")
    sync(repo)
    eventually(is_refused)
    repo.write("specs/a.yaml", job("second-token"))
    repo.commit()
    outputs = [repo.run(*args).output for args in (("diff", "--live"), ("sync", "--once", "-v"), ("status",))]
    assert "keep ***" in outputs[1] and "field is immutable" in outputs[1]
    everything = str([outputs, cluster.list("Event"), cluster.get("GitSync", repo.name)])
    private = ["hunter2", b64encode(b"hunter2").decode(), "first-token", "second-token", "nekot-"]
    assert [value for value in private if value in everything] == []


def test_each_warning_is_shown_once(repo, cluster, eventually):
    ns = cluster.namespace()
    policy(cluster, ns, "Warn", "CREATE", "configmaps", """'say "please"'""")
    probe = ("create", "configmap", "probe", "-n", ns, "--dry-run=server")
    eventually(lambda: "please" in cluster.kubectl(*probe).stderr)
    repo.write("specs/a.yaml", [config_map(ns, name) for name in "ab"])
    repo.commit()
    for args in (("diff", "--live"), ("sync", "--once")):
        (line,) = [line for line in repo.run(*args).output.splitlines() if "please" in line]
        assert f"ConfigMap/{ns}/" in line and 'say "please"' in line
