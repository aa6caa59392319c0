"""The options of `install`, checked before they are written into a manifest."""

import re
from dataclasses import MISSING, dataclass, fields

from gitops_ctl.api.checking import checked
from gitops_ctl.api.names import NamespaceName, ObjectName
from gitops_ctl.git.remote_url import RemoteUrl
from gitops_ctl.model.diagnostics import Fatal

DEFAULT_NAMESPACE = "gitops-ctl"

_URL = re.compile(r"(https?|ssh|git)://[^/]+/.*")
_SCP_FORM = re.compile(r"([^/:@]+@)?[^/:@]{2,}:(?!:|//)[^@]+")


@dataclass(frozen=True)
class DaemonOptions:
    image: str
    repo: str
    ref: str | None = None
    cluster: str | None = None
    namespace: str = DEFAULT_NAMESPACE
    git_secret: str | None = None
    age_secret: str | None = None
    webhook_secret: str | None = None
    notify_secret: str | None = None
    helm_secret: str | None = None
    adopt: bool = False
    cleanup_hook: str | None = None
    move_from: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[!-~]+", self.image):
            raise Fatal("--image must be an image's name, such as registry.example.com/gitops-ctl:0.2.0")
        if checked(self.namespace, NamespaceName)[1]:
            raise Fatal("--namespace must be the name of a namespace")
        for use, name in self.secrets.items():
            # The error leaves the value out: the user may have passed the secret in place of its name.
            if name is not None and checked(name, ObjectName)[1]:
                raise Fatal(f"--{use}-secret must be the name of a Secret")
        self._check_repo()

    @property
    def secrets(self) -> dict[str, str | None]:
        """The Secret that each `--USE-secret` option names."""
        return {
            "git": self.git_secret,
            "age": self.age_secret,
            "webhook": self.webhook_secret,
            "notify": self.notify_secret,
            "helm": self.helm_secret,
        }

    @property
    def given(self) -> dict[str, bool]:
        """Each option that can be left out, without its dashes, and whether it is set."""
        return {
            each.name.replace("_", "-"): (getattr(self, each.name) or each.default) != each.default
            for each in fields(self)
            if each.default is not MISSING
        }

    @property
    def uses_ssh(self) -> bool:
        return self.repo.startswith("ssh://") or "://" not in self.repo

    def _check_repo(self) -> None:
        is_url = _URL.fullmatch(self.repo) or _SCP_FORM.fullmatch(self.repo)
        if RemoteUrl.parse(self.repo).secrets or "?" in self.repo or (not is_url and "@" in self.repo):
            raise Fatal(
                "--repo holds credentials, which anyone who can read the Deployment would see: "
                "take them out of the URL, and pass --git-secret"
            )
        if not is_url or not self.repo.isprintable() or " " in self.repo:
            raise Fatal("--repo must be an HTTPS or SSH URL that a pod can fetch, not a path on this machine")
        if self.uses_ssh and not self.git_secret:
            raise Fatal("an SSH URL needs --git-secret, with the keys ssh-privatekey and known_hosts")
        if self.git_secret and not self.uses_ssh and not self.repo.startswith("https://"):
            raise Fatal("--git-secret needs an HTTPS or SSH URL: this one would send it in the clear")
