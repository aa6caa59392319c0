"""Every way to sign in, judged by who the real server says we are."""

import asyncio
import json
import math
import os
import ssl
import tempfile
import textwrap
from base64 import b64decode, b64encode
from datetime import UTC, datetime

import pytest

from gitops_ctl.kube import credentials, exec_plugin
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.sandbox.admin import CONTEXT
from gitops_ctl.sandbox.certificates import Identity

EXEC_VERSION = "client.authentication.k8s.io/v1"
EMPTY_ANSWER = {"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": {}}


async def whoami(client):
    review = await client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return review["status"]["userInfo"]["username"].rpartition(":")[2]


class Plugin:
    """A shell script that counts its runs."""

    def __init__(self, folder):
        self._script = folder / "plugin"
        self.user = {"exec": {"apiVersion": EXEC_VERSION, "command": str(self._script)}}

    def does(self, script):
        self._script.write_text(f'#!/bin/sh\nprintf . >> "$0.runs"\n{script}\n')
        self._script.chmod(0o755)

    def issues(self, before="", **status):
        answer = {**EMPTY_ANSWER, "status": status}
        self.does(f"{before}\ncat <<'END'\n{json.dumps(answer)}\nEND")

    @property
    def runs(self):
        return len(self._script.with_suffix(".runs").read_text())


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


@pytest.fixture
def alice(cluster, tmp_path):
    """The PEM of a client certificate and of its key, which are also alice.crt and alice.key."""
    Identity.create("alice", Identity.load(cluster.sandbox.folder / "ca")).save(tmp_path / "alice")
    return (tmp_path / "alice.crt").read_text(), (tmp_path / "alice.key").read_text()


async def becomes(client, name):
    async with asyncio.timeout(20):
        while await whoami(client) != name:
            await asyncio.sleep(0.05)


async def test_a_token_signs_in_and_a_wrong_one_is_not_shown(cluster, connect):
    assert await whoami(await connect(cluster.kubeconfig)) == "admin"
    with pytest.raises(ApiError, match="does not accept these credentials") as raised:
        await whoami(await connect(cluster.kubeconfig_for(token="s3cret")))
    assert "s3cret" not in str(raised.value)


async def test_a_token_file_is_read_again_on_401(cluster, connect, token_of, tmp_path):
    (tmp_path / "token").write_text("revoked\n")
    client = await connect(cluster.kubeconfig_for(user={"tokenFile": str(tmp_path / "token")}))
    (tmp_path / "token").write_text(token_of("second") + "\r\n")
    assert await whoami(client) == "second"


async def test_a_client_certificate_signs_in_and_its_key_is_left_nowhere(
    cluster, connect, alice, home, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(home))
    certificate, key = (b64encode(pem.encode()).decode() for pem in alice)
    kubeconfig = cluster.kubeconfig_for(user={"client-certificate-data": certificate, "client-key-data": key})
    for _ in range(2):
        assert await whoami(await connect(kubeconfig)) == "alice"
    assert [path.name for path in home.iterdir()] == [".gitconfig"]


async def test_paths_are_relative_to_the_kubeconfig(cluster, connect, alice, plugin, tmp_path):
    plugin.issues(token=cluster.admin.token)
    users = {
        "alice": {"client-certificate": "alice.crt", "client-key": "alice.key"},
        "admin": {"exec": {**plugin.user["exec"], "command": "./plugin"}},
    }
    for name, user in users.items():
        (tmp_path / "config").write_bytes(cluster.kubeconfig_for(user=user).read_bytes())
        assert await whoami(await connect(tmp_path / "config")) == name


async def test_impersonation_is_kept(cluster, connect):
    kubeconfig = cluster.kubeconfig_for(user={"token": cluster.admin.token, "as": "bob"})
    assert await whoami(await connect(kubeconfig)) == "bob"


async def test_a_plugin_may_issue_a_certificate(cluster, connect, alice, plugin):
    plugin.issues(clientCertificateData=alice[0], clientKeyData=alice[1])
    assert await whoami(await connect(cluster.kubeconfig_for(user=plugin.user))) == "alice"


async def test_a_token_or_certificate_beside_a_plugin_wins(cluster, connect, alice, plugin, tmp_path):
    plugin.does("exit 1")
    files = {"client-certificate": str(tmp_path / "alice.crt"), "client-key": str(tmp_path / "alice.key")}
    for name, own in {"admin": {"token": cluster.admin.token}, "alice": files}.items():
        assert await whoami(await connect(cluster.kubeconfig_for(user=plugin.user | own))) == name


async def test_a_kubeconfig_from_a_pipe_outlasts_a_renewal(cluster, connect, monkeypatch):
    monkeypatch.setattr(credentials, "_REREAD_SECONDS", 0)
    config = cluster.admin.kubeconfig()
    config["contexts"][0]["context"]["namespace"] = "shop"
    reading, writing = os.pipe()
    os.write(writing, json.dumps(config).encode())
    os.close(writing)
    client = await connect(f"/dev/fd/{reading}")
    assert (await whoami(client), client.namespace) == ("admin", "shop")
    assert credentials.load(f"/dev/fd/{reading}", None).server == cluster.server
    os.close(reading)


def test_a_plugin_gets_its_arguments_environment_and_cluster(cluster, plugin, tmp_path):
    plugin.issues(before='printf "%s\\n" "$1" "$ZONE" "$KUBERNETES_EXEC_INFO" > "$0.saw"', token="t")
    plugin.user["exec"] |= {
        "args": ["a b"],
        "env": [{"name": "ZONE", "value": "eu"}],
        "provideClusterInfo": True,
    }
    config = json.loads(cluster.kubeconfig_for(user=plugin.user).read_text())
    entry = config["clusters"][0]["cluster"]
    described = dict(entry)
    (tmp_path / "ca.crt").write_bytes(b64decode(entry.pop("certificate-authority-data")))
    entry["certificate-authority"] = "ca.crt"
    (tmp_path / "config").write_text(json.dumps(config))
    loaded = credentials.load(str(tmp_path / "config"), None)

    argument, zone, info = (tmp_path / "plugin.saw").read_text().splitlines()
    assert (argument, zone, json.loads(info)["spec"]["cluster"]) == ("a b", "eu", described)
    assert loaded.expires == math.inf


async def test_a_plugin_runs_again_when_its_token_expires(cluster, connect, token_of, plugin):
    plugin.issues(token=token_of("first"), expirationTimestamp=datetime.now(UTC).isoformat())
    client = await connect(cluster.kubeconfig_for(user=plugin.user))
    assert await whoami(client) == "first"
    plugin.issues(token=token_of("second"))
    await becomes(client, "second")


async def test_many_refusals_run_a_plugin_once(cluster, connect, token_of, plugin):
    plugin.issues(token="revoked")
    client = await connect(cluster.kubeconfig_for(user=plugin.user))
    plugin.issues(token=token_of("second"))
    assert set(await asyncio.gather(*(whoami(client) for _ in range(20)))) == {"second"}
    assert plugin.runs == 2


async def test_a_slow_renewal_outlasts_an_impatient_caller(cluster, connect, plugin):
    plugin.issues(token="revoked")
    client = await connect(cluster.kubeconfig_for(user=plugin.user))
    plugin.issues(before="sleep 0.5", token=cluster.admin.token)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(whoami(client), 0.2)
    assert await whoami(client) == "admin"
    assert plugin.runs == 2


async def test_good_credentials_outlast_a_failed_renewal(cluster, connect, monkeypatch):
    monkeypatch.setattr(credentials, "_REREAD_SECONDS", 0)
    kubeconfig = cluster.kubeconfig_for()
    client = await connect(kubeconfig)
    kubeconfig.write_text("")
    assert await whoami(client) == "admin"


async def test_a_refusal_says_why_the_renewal_failed(cluster, connect, plugin):
    plugin.issues(token="revoked")
    client = await connect(cluster.kubeconfig_for(user=plugin.user))
    plugin.does("echo please sign in again >&2; exit 1")
    with pytest.raises(ApiError, match=r"does not accept.*please sign in again"):
        await whoami(client)


async def test_a_renewal_never_moves_to_another_context_or_server(cluster, proxy, connect, monkeypatch):
    monkeypatch.setattr(credentials, "_REREAD_SECONDS", 0)
    kubeconfig = cluster.kubeconfig_for()
    client = await connect(kubeconfig)
    kubeconfig.write_bytes(proxy.kubeconfig.read_bytes())
    assert await whoami(client) == "admin"
    assert proxy.requests == []


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo session expired >&2; exit 1", "failed: session expired"),
        ("echo s3cret", "did not print an ExecCredential"),
        (f"echo '{json.dumps(EMPTY_ANSWER)}'", "neither a token nor a certificate"),
        ("sleep 30", "did not answer"),
        (None, "is not installed"),
    ],
)
def test_a_failing_plugin_gives_one_message(cluster, plugin, script, said, monkeypatch, caplog):
    if script:
        plugin.does(script)
    if said == "did not answer":
        monkeypatch.setattr(exec_plugin, "SECONDS", 0.1)
    with pytest.raises(Fatal, match=said) as raised:
        credentials.load(str(cluster.kubeconfig_for(user=plugin.user)), None)
    assert "s3cret" not in str(raised.value)
    assert caplog.records == []


@pytest.fixture
def pod_token(cluster, token_of, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(token_of("first"))
    monkeypatch.setattr(credentials, "POD_TOKEN", str(tmp_path / "token"))
    monkeypatch.setattr(credentials, "POD_AUTHORITY", str(cluster.sandbox.folder / "ca.crt"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster.server.rpartition(":")[2])
    return tmp_path / "token"


async def test_a_pod_follows_its_rotating_token(connect, pod_token, token_of, monkeypatch):
    monkeypatch.setattr(credentials, "_REREAD_SECONDS", 0.1)
    client = await connect(None)
    assert await whoami(client) == "first"
    pod_token.write_text(token_of("second"))
    await becomes(client, "second")


def test_a_mistyped_kubeconfig_does_not_fall_back_on_the_pods_cluster(pod_token, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "typo"))
    with pytest.raises(Fatal, match="no kubeconfig at"):
        credentials.load(None, None)


def test_several_files_merge_as_in_kubectl(cluster, tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    (tmp_path / "last").write_text("current-context: other")
    paths = [tmp_path / "absent", tmp_path / "empty", cluster.kubeconfig, tmp_path / "last"]
    monkeypatch.setenv("KUBECONFIG", ":".join(map(str, paths)))
    assert credentials.load(None, None).context == CONTEXT
    with pytest.raises(Fatal, match=f"no context typo; it has: {CONTEXT}"):
        credentials.load(None, "typo")


async def test_a_server_of_another_authority_gets_no_request(cluster, proxy, connect, tmp_path):
    Identity.create("other").save(tmp_path / "other")
    cluster.admin._replace(server=proxy.url, authority=(tmp_path / "other.crt").read_text()).save(tmp_path)
    with pytest.raises(ApiError) as raised:
        await whoami(await connect(tmp_path / "kubeconfig"))
    assert isinstance(raised.value.__cause__, ssl.SSLCertVerificationError)
    assert proxy.requests == []


async def test_an_authority_that_is_not_a_root_is_trusted(cluster, connect, tmp_path):
    """The server's own certificate stands in for an intermediate: neither is self-signed."""
    cluster.admin._replace(authority=(cluster.sandbox.folder / "server.crt").read_text()).save(tmp_path)
    assert await whoami(await connect(tmp_path / "kubeconfig")) == "admin"


async def test_what_other_tools_write_is_read(cluster, connect, tmp_path):
    config = cluster.admin.kubeconfig()
    entry = config["clusters"][0]["cluster"]
    entry["certificate-authority-data"] = textwrap.fill(entry["certificate-authority-data"])
    entry["server"] += "/"
    config["clusters"].append({"name": "unused and broken", "cluster": None})
    config["users"][0]["user"] = {
        "auth-provider": {"name": "oidc", "config": {"id-token": cluster.admin.token}}
    }
    (tmp_path / "config").write_bytes(json.dumps({**config, "preferences": None}).encode("utf-16"))
    assert await whoami(await connect(tmp_path / "config")) == "admin"


def test_no_token_is_sent_in_the_clear(cluster):
    plain = cluster.kubeconfig_for(server=cluster.server.replace("https", "http"))
    assert credentials.load(str(plain), None).headers == []


@pytest.mark.parametrize(
    ("host", "proxied"),
    [("k8s.test", True), ("a.inner.test", False), ("192.0.2.7", False), ("127.0.0.1", False)],
)
def test_proxy_variables_mean_what_they_do_to_kubectl(cluster, host, proxied, monkeypatch):
    monkeypatch.setenv("https_proxy", "127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", ".inner.test,192.0.2.0/24")
    loaded = credentials.load(
        str(cluster.kubeconfig_for(server=f"https://{host}:6443")), None
    )  # dials nothing
    assert loaded.proxy == ("http://127.0.0.1:3128" if proxied else None)


GOOD = """\
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: u, user: {token: s3cret}}]
"""


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("user: {token: s3cret}", "token: s3cret", "lacks 'user'"),
        ("{token: s3cret}", "{token: s3cret]", "line 4 is not valid YAML"),
        ("s3cret", '"s3cret\\nmore"', "line break"),
        ("token: s3cret", "client-certificate-data: s3cret", "not valid base64"),
        ("token: s3cret", "exec: {args: [s3cret]}", "lacks 'command'"),
        ("server:", "proxy-url: 'socks5://me:s3cret@127.0.0.1:1', server:", "SOCKS is not supported"),
        ("user: u}", "user: typo}", "no user typo; it has: u"),
        ("https://", "", "must begin with https://"),
        ("current-context: c", "", "no current context"),
        (GOOD, "s3cret", "form of a kubeconfig"),
    ],
)
def test_a_broken_kubeconfig_is_explained_without_its_secrets(tmp_path, old, new, said):
    (tmp_path / "config").write_text(GOOD.replace(old, new))
    with pytest.raises(Fatal, match=said) as raised:
        credentials.load(str(tmp_path / "config"), None)
    assert "s3cret" not in str(raised.value)
