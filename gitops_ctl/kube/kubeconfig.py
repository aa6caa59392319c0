"""Logging in with the `kubernetes` package, corrected where it differs from kubectl. Slow to import."""

# mypy: allow-untyped-calls

import math
import re
import ssl
from base64 import b64encode
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from types import SimpleNamespace
from typing import Any

import certifi
import yaml
from kubernetes.config import ConfigException
from kubernetes.config.dateutil import parse_rfc3339
from kubernetes.config.incluster_config import InClusterConfigLoader
from kubernetes.config.kube_config import ConfigNode, KubeConfigLoader, KubeConfigMerger

from gitops_ctl.kube import exec_plugin
from gitops_ctl.kube.login import Login
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.redaction import masked, one_line

_OIDC_SECONDS = 30
_SECTIONS = ("clusters", "contexts", "users")
_OWN_CREDENTIALS = ("client-certificate", "client-certificate-data", "username")


def of_pod(token_file: str, authority_file: str) -> Login:
    loader = InClusterConfigLoader(token_file, authority_file, try_refresh_token=False)
    try:
        settings = _settings_of(loader)
    except ConfigException as error:
        raise ValueError(str(error)) from None
    return Login(settings.host, settings.api_key["BearerToken"], _pem(settings.ssl_ca_cert), {}, {})


def of_context(files: Sequence[Path], context: str | None) -> Login:
    """Runs the exec plugin or renews the OIDC token, if the user has one."""
    # The package passes keys through files, which would otherwise stay on disk until the process ends.
    with TemporaryDirectory(prefix="gitops-ctl-") as scratch:
        try:
            loader = _Loader(_Files(files), context, scratch)
            settings = _settings_of(loader)
        except ConfigException as error:
            raise ValueError(_without_entries(error)) from None
        return Login(
            server=settings.host,
            authorization=settings.api_key.get("BearerToken"),
            authority=_pem(settings.ssl_ca_cert),
            certificate=_pem(settings.cert_file, settings.key_file),
            context=str(loader.current_context["name"]),
            cluster=loader.cluster,
            user=loader.user,
            namespace=str(loader.current_context["context"].get("namespace") or ""),
            plugin_expiry=loader.plugin_expiry,
        )


def _settings_of(loader: Any) -> SimpleNamespace:
    settings = SimpleNamespace(api_key={}, ssl_ca_cert=None, cert_file=None, key_file=None)
    loader.load_and_set(settings)
    return settings


def _pem(*files: str | None) -> bytes:
    return b"\n".join(Path(file).read_bytes() for file in files if file)


def _without_entries(error: Exception) -> str:
    """The package's messages quote whole entries of the kubeconfig, tokens included."""
    if missing := re.search(r"(?:Expected|missing) key '?([\w-]+)", str(error)):
        return f"an entry lacks '{missing[1]}'"
    is_about_a_file = str(error).startswith("File does not exist")
    return str(error) if is_about_a_file else "it does not have the form of a kubeconfig"


def _within_time_limit(requests: Callable[[], object]) -> None:
    """The package gives its requests no timeout. A pool's thread would keep the process from ending."""
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(requests())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    if not wait([outcome], _OIDC_SECONDS).done:
        raise TimeoutError(f"the issuer did not answer in {_OIDC_SECONDS} s")
    outcome.result()


@cache
def _read_once(pipe: Path) -> bytes:
    return pipe.read_bytes()


@lru_cache(maxsize=8)
def _parsed(content: bytes) -> Any:
    """One dict for as long as the file is unchanged, which keeps renewed tokens that could not be saved."""
    return yaml.load(content, yaml.CSafeLoader) or {}


class _Files(KubeConfigMerger):
    """Merges as kubectl does: empty files and pipes are read, and the first current context wins."""

    def __init__(self, files: Sequence[Path]) -> None:
        super().__init__("")
        self.config_merged = ConfigNode("kubeconfig", {section: [] for section in _SECTIONS})
        for file in files:
            config = _parsed(file.read_bytes() if file.is_file() else _read_once(file))
            self.config_files[str(file)] = config
            for section in _SECTIONS:
                self._merge(section, config.get(section) or [], str(file))
            if config.get("current-context"):
                self.config_merged.value.setdefault("current-context", config["current-context"])

    def entry(self, kind: str, name: object) -> Any:
        known = {str(each.value["name"]): each for each in self.config.value[f"{kind}s"]}
        if str(name) not in known:
            raise Fatal(f"the kubeconfig has no {kind} {name}; it has: {', '.join(sorted(known)) or 'none'}")
        return known[str(name)]


class _Loader(KubeConfigLoader):
    _cluster: Any
    _user: Any

    def __init__(self, files: _Files, context: str | None, scratch: str) -> None:
        context = context or files.config.safe_get("current-context")
        if not context:
            raise Fatal("the kubeconfig has no current context: pass --context")
        chosen = files.entry("context", context)
        names = chosen["context"]
        cluster = files.entry("cluster", names["cluster"])
        user = files.entry("user", names["user"]) if names.safe_get("user") else None
        super().__init__(files.config, chosen["name"], config_base_path=None, temp_file_path=scratch)
        # To kubectl an empty setting is an absent one, and a token file outranks a token.
        self.cluster = {name: value for name, value in cluster["cluster"].value.items() if value}
        self.user = {
            name: value for name, value in (user.value["user"] or {} if user else {}).items() if value
        }
        if "tokenFile" in self.user:
            self.user.pop("token", None)
        if "server" not in self.cluster:
            raise KeyError("server")
        self._cluster = ConfigNode("cluster", self.cluster, cluster.path)
        self._user = ConfigNode("user", self.user, (user or cluster).path)
        self._files = files
        self.plugin_expiry: float | None = None

    def _load_from_exec_plugin(self) -> bool:
        """The package's own method logs a plugin's failure and goes on without credentials."""
        if "exec" not in self.user or any(name in self.user for name in _OWN_CREDENTIALS):
            return False
        issued = exec_plugin.run(self._user["exec"], Path(self._user.path).parent, self._cluster_info())
        if issued.get("token"):
            self.token = f"Bearer {issued['token']}"
        if issued.get("clientCertificateData") and issued.get("clientKeyData"):
            self.user["client-certificate-data"] = b64encode(issued["clientCertificateData"].encode())
            self.user["client-key-data"] = b64encode(issued["clientKeyData"].encode())
        elif not issued.get("token"):
            raise Fatal(f"{exec_plugin.name_of(self._user['exec'])} gave neither a token nor a certificate")
        expiry = issued.get("expirationTimestamp")
        self.plugin_expiry = parse_rfc3339(expiry).timestamp() if expiry else math.inf
        return True

    def _cluster_info(self) -> Any:
        """The cluster as a plugin is told of it: with the authority's data, never the path of its file."""
        info = dict(self.cluster)
        if file := info.pop("certificate-authority", None):
            data = (Path(self._cluster.path).parent / file).read_bytes()
            info.setdefault("certificate-authority-data", b64encode(data).decode())
        extensions = info.pop("extensions", ())  # those of other tools may hold dates, which JSON cannot
        for each in extensions:
            if each["name"] == "client.authentication.k8s.io/exec":
                info["config"] = each["extension"]
        return ConfigNode("cluster", info)

    def _load_oid_token(self, provider: Any) -> bool:
        """The package skips a token that is missing or is no JWT. kubectl gets one, or sends it as it is."""
        config = provider["config"].value
        if not config.get("id-token"):
            self._refresh_oidc(provider)
        if not super()._load_oid_token(provider):
            self.token = f"Bearer {config['id-token']}"
        return True

    def _refresh_oidc(self, provider: Any) -> None:
        config = provider["config"].value
        if not config.get("refresh-token"):
            return
        # With no authority named, the package would not check the issuer's certificate at all.
        authorities = ssl.get_default_verify_paths().cafile or certifi.where()
        defaults = {"client-secret": "", "idp-certificate-authority": authorities}
        renewed = defaults | {name: value for name, value in config.items() if value}
        try:
            _within_time_limit(
                partial(super()._refresh_oidc, ConfigNode("auth-provider", {"config": renewed}))
            )
        except Exception as error:  # of urllib3, requests or oauthlib
            secrets = (str(renewed[name]) for name in ("refresh-token", "client-secret"))
            raise Fatal(f"cannot renew the OIDC token: {one_line(masked(str(error), secrets))}") from None
        if "id-token" not in renewed:  # the package takes a refusal in silence
            raise Fatal("cannot renew the OIDC token: the issuer refused; sign in again")
        if renewed.get("id-token") != config.get("id-token"):
            config.update({name: renewed[name] for name in ("id-token", "refresh-token")})
            if Path(self._user.path).is_file():  # an issuer may accept each refresh token only once
                with suppress(OSError):
                    self._files.save_config(self._user.path)
