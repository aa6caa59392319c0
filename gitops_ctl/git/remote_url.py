"""A repo's URL, with its password kept out of messages, command lines and credential stores."""

import re
from typing import NamedTuple, Self
from urllib.parse import unquote

from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.redaction import MASK, masked, one_line

# A pasted password may hold a bare "/" or "@". The lookahead keeps host:port/ from reading as a login.
_LOGIN = re.compile(r"(https?://)([^/:\[]*):(?!\d+/)(.*)@([^/@]+)(.*)", re.DOTALL | re.IGNORECASE)
_BEFORE_HOST = re.compile(r"(?<=://).+(?=@)", re.DOTALL)
_HELPER = (
    '!f() { test "$1" != get || '
    'printf "username=%s\\npassword=%s\\n" "$GITOPS_CTL_GIT_USER" "$GITOPS_CTL_GIT_PASSWORD"; }; f'
)


class RemoteUrl(NamedTuple):
    address: str  # for git's command line
    options: tuple[str, ...]
    env: dict[str, str]
    shown: str
    secrets: list[str]

    @classmethod
    def parse(cls, url: str) -> Self:
        # Over SSH the name before the host is no secret, while over HTTP a lone one is often a token.
        secrets = [found for found in _BEFORE_HOST.findall(url) if ":" in found or not url.startswith("ssh:")]
        shown = one_line(_BEFORE_HOST.sub(MASK, url) if secrets else url)
        if not (login := _LOGIN.fullmatch(url)):
            return cls(url, (), {}, shown, [*secrets, *map(unquote, secrets)])
        scheme, user, password, host, path = login.groups()
        env = {"GITOPS_CTL_GIT_USER": unquote(user), "GITOPS_CTL_GIT_PASSWORD": unquote(password)}
        if not all(value.isprintable() for value in env.values()):
            raise Fatal(f"the login in {shown} holds a line break or another control character")
        # The empty value turns off the user's own helpers, which git would ask to save this password.
        options = ("-c", "credential.helper=", "-c", f"credential.{scheme}{host}.helper={_HELPER}")
        return cls(scheme + host + path, options, env, shown, [password, unquote(password)])

    def hide(self, text: str) -> str:
        return masked(text, self.secrets)
