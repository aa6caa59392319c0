"""Finding the API server and proving who we are, from a kubeconfig or from inside a pod."""

import binascii
import os
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote
from urllib.request import getproxies_environment, proxy_bypass

import yaml
from yarl import URL

from gitops_ctl.kube import early_login
from gitops_ctl.kube.login import Login, kubeconfig_files, kubeconfig_paths
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.redaction import without_credentials

POD_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"
POD_AUTHORITY = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"

_REREAD_SECONDS = 60  # projected tokens and certificates are replaced on disk, with no notice
_EXPIRY_MARGIN_SECONDS = 10
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")


@dataclass(frozen=True)
class Credentials:
    kubeconfig: str | None  # None inside a pod
    context: str | None
    namespace: str  # the context's, if it sets one
    server: str
    tls: ssl.SSLContext
    server_name: str | None
    proxy: str | None
    headers: list[tuple[str, str]] = field(repr=False)
    expires: float

    def renewed(self) -> "Credentials":
        fresh = load(self.kubeconfig, self.context)
        if fresh.server != self.server:
            raise Fatal(f"context {self.context} now points at another server than {self.server}")
        return fresh


def load(kubeconfig: str | None, context: str | None) -> Credentials:
    """Blocks while an exec plugin runs."""
    login = early_login.take(kubeconfig, context) or log_in(kubeconfig, context)
    paths = kubeconfig_paths(kubeconfig) if login.context else None
    with _explained(paths):
        return _credentials(paths, login)


def log_in(kubeconfig: str | None, context: str | None) -> Login:
    files = kubeconfig_files(paths := kubeconfig_paths(kubeconfig))
    is_chosen = files or kubeconfig or context or os.environ.get("KUBECONFIG")
    # Unlike kubectl, never after a mistyped KUBECONFIG: in CI, that would sync into the runner's own cluster.
    in_pod = not is_chosen and "KUBERNETES_SERVICE_HOST" in os.environ
    if not files and not in_pod:
        raise Fatal(f"no kubeconfig at {paths}: pass --kubeconfig, or try `gitops-ctl sandbox up`")

    from gitops_ctl.kube.kubeconfig import of_context, of_pod

    with _explained(None if in_pod else paths):
        return of_pod(POD_TOKEN, POD_AUTHORITY) if in_pod else of_context(files, context)


@contextmanager
def _explained(paths: str | None) -> Iterator[None]:
    try:
        yield
    except (yaml.YAMLError, OSError, KeyError, ValueError, TypeError, AttributeError) as error:
        raise Fatal(f"cannot use {paths or 'the credentials of this pod'}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    """What is wrong with a kubeconfig, without quoting it, because it holds tokens."""
    if isinstance(error, yaml.YAMLError | UnicodeError):
        mark = getattr(error, "problem_mark", None)
        return f"line {mark.line + 1} is not valid YAML" if mark else "it is not YAML in UTF-8"
    if isinstance(error, binascii.Error):
        return "a certificate or key in it is not valid base64"
    if isinstance(error, KeyError):
        return f"an entry lacks {error}"
    if isinstance(error, TypeError | AttributeError):
        return "it does not have the form of a kubeconfig"
    return str(error)


def _credentials(kubeconfig: str | None, login: Login) -> Credentials:
    if not login.server.startswith(("https://", "http://")):
        raise ValueError("the server's address must begin with https://")
    proxy = login.cluster.get("proxy-url") or (_proxy_for(URL(login.server)) if kubeconfig else None)
    if proxy and not proxy.lower().startswith(("http://", "https://")):
        raise ValueError(
            f"the proxy {without_credentials(proxy)} is not an HTTP proxy, and SOCKS is not supported: "
            "name an HTTP proxy, or forward the server's port with `ssh -L` and set tls-server-name"
        )
    if login.plugin_expiry is None:
        expires = time.time() + _REREAD_SECONDS
    else:
        expires = max(login.plugin_expiry - _EXPIRY_MARGIN_SECONDS, time.time() + 1)
    return Credentials(
        kubeconfig=kubeconfig,
        context=login.context,
        namespace=login.namespace,
        server=login.server,
        tls=_tls(login),
        server_name=login.cluster.get("tls-server-name"),
        proxy=proxy,
        headers=_headers(login),
        expires=expires,
    )


def _headers(login: Login) -> list[tuple[str, str]]:
    is_encrypted = login.server.startswith("https://")  # like kubectl, send no token in the clear
    extras = login.user.get("as-user-extra", {})
    headers = [
        ("Authorization", is_encrypted and (login.authorization or "").strip()),
        ("Impersonate-User", login.user.get("as")),
        ("Impersonate-Uid", login.user.get("as-uid")),
        *(("Impersonate-Group", group) for group in login.user.get("as-groups", ())),
        *((f"Impersonate-Extra-{quote(name, safe='')}", each) for name in extras for each in extras[name]),
    ]
    present = [(name, str(value)) for name, value in headers if value]
    if not all(value.isprintable() for _, value in present):
        raise ValueError("the token or user name holds a line break")
    return present


def _tls(login: Login) -> ssl.SSLContext:
    tls = ssl.create_default_context(cadata=login.authority.decode("ascii", "ignore") or None)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many cluster CAs fail it, and kubectl accepts them
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a cluster's CA may be an intermediate
    if login.cluster.get("insecure-skip-tls-verify") is True:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    if login.certificate:
        with TemporaryDirectory(prefix="gitops-ctl-") as scratch:  # Python reads a key only from a file
            chain = Path(scratch, "client.pem")
            chain.write_bytes(login.certificate)
            tls.load_cert_chain(chain, password="")  # or OpenSSL would prompt
    return tls


def _proxy_for(server: URL) -> str | None:
    """HTTPS_PROXY and NO_PROXY as kubectl reads them, address ranges included."""
    proxies, host = getproxies_environment(), server.host or ""
    proxy = proxies.get(server.scheme)
    if not proxy or _LOOPBACK.fullmatch(host) or proxy_bypass(f"{host}:{server.port}"):
        return None
    for excepted in proxies.get("no", "").split(","):
        with suppress(ValueError):  # one of the two is a name
            if ip_address(host) in ip_network(excepted.strip(), strict=False):
                return None
    return proxy if "://" in proxy else f"http://{proxy}"
