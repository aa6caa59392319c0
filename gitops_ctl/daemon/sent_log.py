"""What the daemon has told the outside world, kept on the GitSync so that the next leader repeats nothing."""

import logging
from collections.abc import Mapping

import msgspec

from gitops_ctl.kube.client import MERGE_PATCH, Client
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.identity import Object

log = logging.getLogger(__name__)

_DOMAIN = "sent.gitops-ctl.dev/"


class SentLog:
    """One annotation for each topic, such as `channel.sent.gitops-ctl.dev/platform`."""

    def __init__(self, client: Client, path: str, git_sync: Object | None) -> None:
        self._client = client
        self._path = path
        self._stored: dict[str, str] = dict((git_sync or {}).get("metadata", {}).get("annotations") or {})
        self._topics: dict[str, Mapping[str, str]] = {}

    def get(self, topic: str) -> Mapping[str, str]:
        if topic not in self._topics:
            try:
                text = self._stored.get(_annotation(topic), "{}")
                self._topics[topic] = msgspec.json.decode(text, type=dict[str, str])
            except msgspec.DecodeError:  # edited by hand
                self._topics[topic] = {}
        return self._topics[topic]

    async def set(self, topic: str, sent: Mapping[str, str]) -> None:
        """If the write fails, this process still remembers, and the next call writes again."""
        self._topics[topic] = sent
        name, text = _annotation(topic), msgspec.json.encode(sent).decode()
        if text != self._stored.get(name, "{}"):
            patch = {"metadata": {"annotations": {name: text if sent else None}}}
            try:
                await self._client.request("PATCH", self._path, patch, content_type=MERGE_PATCH)
                self._stored[name] = text
            except ApiError as error:
                log.warning("cannot record what was sent, so a restart may repeat it: %s", error)


def _annotation(topic: str) -> str:
    area, _, name = topic.partition(".")
    return f"{area}.{_DOMAIN}{name}"
