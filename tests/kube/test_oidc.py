"""Renewing the token of the `oidc` auth provider, from an issuer on loopback."""

import json
import socket
import ssl
import threading
import time
from base64 import urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest
import yaml

from gitops_ctl.kube import credentials
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.sandbox.admin import Admin
from gitops_ctl.sandbox.certificates import Identity


def jwt(expiry):
    claims = urlsafe_b64encode(json.dumps({"exp": expiry}).encode()).decode().rstrip("=")
    return f"e30.{claims}.c2ln"


EXPIRED, FRESH = jwt(1), jwt(int(time.time()) + 86400)


class Issuer(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer({"token_endpoint": f"{self.server.url}/token"})

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.server.redeemed += form["refresh_token"]
        self._answer({"access_token": "a", "id_token": FRESH, "refresh_token": "second"})

    def _answer(self, body):
        self.server.requests += 1
        self.send_response(200)
        self.send_header("Content-Length", str(len(text := json.dumps(body))))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def issuer(tmp_path):
    authority = Identity.create("issuer")
    authority.save(tmp_path / "ca")
    Identity.create("server", authority).save(tmp_path / "server")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    with HTTPServer(("127.0.0.1", 0), Issuer) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url, server.redeemed, server.requests = f"https://127.0.0.1:{server.server_port}", [], 0
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def kubeconfig(folder, issuer, settings):
    config = Admin("https://127.0.0.1:1", (folder / "ca.crt").read_text(), "").kubeconfig()
    settings = {"client-id": "kubectl", "idp-issuer-url": issuer.url, "refresh-token": "first", **settings}
    config["users"][0]["user"] = {"auth-provider": {"name": "oidc", "config": settings}}
    (folder / "config").write_text(json.dumps(config))
    return str(folder / "config")


@pytest.mark.parametrize("token", [{"id-token": EXPIRED}, {}])
def test_a_token_is_renewed_once_and_saved_for_kubectl(issuer, tmp_path, token):
    path = kubeconfig(tmp_path, issuer, {"idp-certificate-authority": str(tmp_path / "ca.crt"), **token})
    for _ in range(2):
        assert credentials.load(path, None).headers == [("Authorization", f"Bearer {FRESH}")]
    assert issuer.redeemed == ["first"]
    saved = yaml.safe_load((tmp_path / "config").read_text())["users"][0]["user"]["auth-provider"]["config"]
    assert (saved["id-token"], saved["refresh-token"]) == (FRESH, "second")
    assert "client-secret" not in saved


def test_an_issuer_of_an_unknown_authority_gets_no_request(issuer, tmp_path):
    with pytest.raises(Fatal, match=r"cannot renew the OIDC token.*CERTIFICATE_VERIFY_FAILED"):
        credentials.load(kubeconfig(tmp_path, issuer, {"id-token": EXPIRED}), None)
    assert issuer.requests == 0


def test_an_issuer_that_never_answers_is_given_up_on(issuer, tmp_path, monkeypatch):
    monkeypatch.setattr("gitops_ctl.kube.kubeconfig._OIDC_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = {"idp-issuer-url": f"https://127.0.0.1:{silent.getsockname()[1]}"}
        with pytest.raises(Fatal, match="cannot renew the OIDC token: the issuer did not answer"):
            credentials.load(kubeconfig(tmp_path, issuer, settings), None)
