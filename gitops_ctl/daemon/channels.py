"""Notification channels: Apprise URLs from the environment, and text that no chat service interprets."""

import asyncio
import logging
import os
import re
import threading
from concurrent.futures import Future
from typing import NamedTuple

from gitops_ctl.model.redaction import one_line

VARIABLE_PREFIX = "GITOPS_CTL_NOTIFY_"

# Apprise passes text unescaped to services that render it all the same, such as Discord and Mattermost,
# and no service has an escape for a mention. So these characters become ones that only look like them.
_LOOK_ALIKES = {each: chr(ord(each) + 0xFEE0) for each in "@<>[]*~|\\&#_:$"} | {"`": "'"}
_MARKUP = re.compile(
    r"""[@<>\[\]*~|\\`#$]
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore inside a word emphasises nothing
    | &(?=\#?\w+;)                # an HTML entity
    | :(?=[\w+-]+:)(?<!\w:)       # an emoji's short code
    """,
    re.VERBOSE,
)


class Message(NamedTuple):
    title: str
    body: str
    severity: str  # Apprise's: info, success, warning or failure


class Undeliverable(Exception):
    """The channel's URL is missing or wrong, so trying again cannot help. The message never quotes it."""


def plain(text: str) -> str:
    """Text from a repo or a cluster, as one line with no mention and no markup."""
    return _MARKUP.sub(lambda found: _LOOK_ALIKES[found[0]], one_line(" ".join(text.split())))


class Channels:
    def __init__(self) -> None:
        """Takes the URLs out of the environment, so that no program that the daemon starts inherits them."""
        names = [name for name in os.environ if name.startswith(VARIABLE_PREFIX)]
        self._urls = {name: os.environ.pop(name).strip() for name in names}
        self._faults: dict[str, str] = {}
        for library in ("apprise", "urllib3"):  # their warnings quote URLs
            logging.getLogger(library).setLevel(logging.CRITICAL + 1)

    def fault(self, channel: str) -> str:
        """What is known to be wrong with the channel's URL."""
        variable = _variable(channel)
        return self._faults.get(variable, "") if self._urls.get(variable) else f"{variable} is not set"

    async def send(self, channel: str, message: Message) -> bool:
        """Whether the service accepted the message."""
        if fault := self.fault(channel):
            raise Undeliverable(fault)
        variable = _variable(channel)
        result: Future[bool] = Future()
        result.set_running_or_notify_cancel()

        def deliver() -> None:
            try:
                result.set_result(_notify(self._urls[variable], variable, message))
            except Undeliverable as error:
                self._faults[variable] = str(error)
                result.set_exception(error)
            except Exception:  # a plugin's own error may quote the URL
                result.set_result(False)

        # In asyncio's pool, a service that hangs would hold up Git's polls and the daemon's exit.
        threading.Thread(target=deliver, daemon=True).start()
        return await asyncio.wrap_future(result)


def _variable(channel: str) -> str:
    return VARIABLE_PREFIX + channel.upper().replace("-", "_")


def _notify(url: str, variable: str, message: Message) -> bool:
    import apprise

    # With a timeout Apprise sends from a pool that Python waits for at exit. Sockets have their own limits.
    service = apprise.Apprise(asset=apprise.AppriseAsset(service_timeout=0))
    # With two URLs, each new try for a dead one would repeat the message on the other.
    if not service.add(url) or len(service) != 1:
        raise Undeliverable(f"{variable} must hold exactly one Apprise URL")
    return bool(service.notify(message.body, message.title, message.severity, body_format="text"))
