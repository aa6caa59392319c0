"""Requests to the API server with plain dicts. Limits concurrency, retries 429 and renews credentials."""

import asyncio
import copy
import logging
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
from yarl import URL

from gitops_ctl.kube.credentials import Credentials
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.kube.http_library import aiohttp
from gitops_ctl.kube.sharing import SharedParts
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Object
from gitops_ctl.model.redaction import masked_for, without_credentials

log = logging.getLogger(__name__)

CONCURRENCY = 32
PAGE_SIZE = 1000
WATCH_SECONDS = 30  # the server ends each watch after this, so a longer silence means a cut connection
_THROTTLED_TRIES = 10
_RENEW_AGAIN_SECONDS = 5
_MOST_WARNINGS = 1000
_TIMEOUT = aiohttp.ClientTimeout(total=300, connect=10, sock_read=70)  # the server gives up at 60 s

JSON = "application/json"
APPLY = "application/apply-patch+yaml"
JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"

# The server reads an apply as YAML, which rejects or folds these characters unless they are escaped.
_NOT_YAML = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]|\xef\xbb\xbf|\xef\xbf[\xbe\xbf]")
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


class Subject(NamedTuple):
    """What a request is about. Its private values are masked in whatever the server says."""

    name: str = ""
    objects: Sequence[Object | None] = ()
    secrets: Sequence[str] = ()

    def masked(self, text: str) -> str:
        return masked_for(text, *self.objects, secrets=self.secrets)


class ServerWarning(NamedTuple):
    subject: str  # the first object that it was given for
    text: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.text}"


_NO_SUBJECT = Subject()


class _Login:
    """The current credentials, renewed by one request at a time."""

    def __init__(self, credentials: Credentials) -> None:
        self.current = credentials
        self.failure = ""  # of the last renewal
        self._renewal: asyncio.Task[None] | None = None

    async def renew(self, stale: Credentials) -> None:
        if self.current is not stale:
            return
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
        # A caller with a short time limit, such as a Lease, must not throw away a slow plugin's work.
        await asyncio.shield(self._renewal)

    async def _renew(self) -> None:
        try:
            self.current, self.failure = await asyncio.to_thread(self.current.renewed), ""
        except Fatal as error:
            # Keep the old credentials: they may still work, as when the kubeconfig is being rewritten.
            self.current = replace(self.current, expires=time.time() + _RENEW_AGAIN_SECONDS)
            self.failure = str(error)


class Client:
    def __init__(self, credentials: Credentials) -> None:
        self.server = without_credentials(credentials.server)
        self.context = credentials.context
        self.namespace = credentials.namespace
        self.parts = SharedParts()
        self._warnings: dict[str, ServerWarning] = {}
        self._login = _Login(credentials)
        self._slots = asyncio.Semaphore(CONCURRENCY)
        self._may_write: Callable[[], bool] = lambda: True
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "gitops-ctl"},
        )

    async def __aenter__(self) -> "Client":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    @property
    def warnings(self) -> list[ServerWarning]:
        """What the server has warned of in answer to writes and dry runs, each text once."""
        return list(self._warnings.values())

    def writing_while(self, may_write: Callable[[], bool]) -> "Client":
        """A client on the same connections that asks `may_write` just before each write."""
        gated = copy.copy(self)
        gated._may_write = may_write
        return gated

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = JSON,
        accept: str = JSON,
        urgent: bool = False,
        about: Subject = _NO_SUBJECT,
    ) -> Object:
        """An `urgent` request does not wait in line behind the others."""
        data = None if body is None else msgspec.json.encode(body)
        if data and content_type == APPLY:
            data = _NOT_YAML.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), data)
        headers = [("Accept", accept), ("Content-Type", content_type)]
        about = about._replace(objects=[*about.objects, body])
        async with (
            nullcontext() if urgent else self._slots,
            self._send(method, path, params, headers, data, _TIMEOUT, about) as response,
        ):
            return msgspec.json.decode(await response.read(), type=dict)

    async def text(self, path: str, params: Mapping[str, str] | None = None) -> str:
        """An answer that is not JSON, such as a pod's log."""
        async with self._slots, self._send("GET", path, params, [], None, _TIMEOUT) as response:
            return (await response.read()).decode(errors="replace")

    async def get(self, path: str, *, accept: str = JSON, urgent: bool = False) -> Object | None:
        try:
            return await self.request("GET", path, accept=accept, urgent=urgent)
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def list_all(
        self, path: str, params: Mapping[str, str], *, accept: str = JSON
    ) -> tuple[list[Object], str]:
        """Every page of a list, and its resourceVersion."""
        items: list[Object] = []
        paging = {"limit": str(PAGE_SIZE)}
        while True:
            try:
                page = await self.request("GET", path, params={**params, **paging}, accept=accept)
            except ApiError as error:
                if error.code != 410 or "continue" not in paging:
                    raise
                items, paging = [], {}  # the continue token expired, so list again in one page
                continue
            items += map(self.parts.shared, page.get("items") or ())
            if not (token := page["metadata"].get("continue")):
                return items, page["metadata"].get("resourceVersion", "")
            paging["continue"] = token

    async def watch(
        self, path: str, params: Mapping[str, str], version: str, *, accept: str = JSON
    ) -> AsyncGenerator[tuple[str, Object]]:
        """The events after `version`, bookmarks included, until the server ends the watch."""
        params = {
            **params,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(WATCH_SECONDS),
        }
        timeout = aiohttp.ClientTimeout(connect=10, sock_read=WATCH_SECONDS * 1.2)
        async with self._send("GET", path, params, [("Accept", accept)], None, timeout) as response:
            pending = bytearray()
            async for chunk in response.content.iter_any():  # aiohttp's line reader has a size limit
                whole, newline, rest = chunk.rpartition(b"\n")
                if newline:
                    pending += whole
                    for event in _decode_lines(pending):
                        obj = event["object"]
                        if event["type"] == "ERROR":
                            raise ApiError(obj.get("code", 500), obj.get("message", ""), obj)
                        yield event["type"], obj
                    pending = bytearray()
                pending += rest

    @asynccontextmanager
    async def _send(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None,
        headers: list[tuple[str, str]],
        data: bytes | None,
        timeout: aiohttp.ClientTimeout,
        about: Subject = _NO_SUBJECT,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        renewed = False
        try:
            for tries_left in reversed(range(_THROTTLED_TRIES)):
                if self._login.current.expires < time.time():
                    await self._login.renew(self._login.current)
                login = self._login.current
                if method != "GET" and not self._may_write():
                    raise ApiError(0, "not written: this process no longer holds the Lease")
                async with self._session.request(
                    method,
                    URL(login.server + path, encoded=True),
                    params=params,
                    data=data,
                    headers=login.headers + headers,
                    ssl=login.tls,
                    server_hostname=login.server_name,
                    proxy=login.proxy,
                    timeout=timeout,
                    allow_redirects=False,
                ) as response:
                    if about.name:
                        self._note_warnings(response.headers.getall("Warning", []), about)
                    if response.status < 300:
                        yield response
                        return
                    error = self._refusal(response.status, await response.read(), about)
                if response.status == 401 and not renewed and tries_left:
                    await self._login.renew(login)
                    renewed = True
                elif response.status == 429 and tries_left:
                    wait = response.headers.get("Retry-After", "")
                    await asyncio.sleep(min(int(wait), 60) if wait.isdecimal() else 1)
                else:
                    raise error
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
            cause = without_credentials(str(error)) or "it timed out"
            raise ApiError(0, f"cannot reach the API server at {self.server}: {cause}") from error

    def _note_warnings(self, headers: list[str], about: Subject) -> None:
        for quoted in _WARNING.findall(", ".join(headers)):
            text = about.masked(re.sub(r"\\(.)", r"\1", quoted).encode(errors="replace").decode())
            if text not in self._warnings:
                if len(self._warnings) >= _MOST_WARNINGS:
                    del self._warnings[next(iter(self._warnings))]
                self._warnings[text] = ServerWarning(about.name, text)
                log.warning("%s", self._warnings[text])

    def _refusal(self, code: int, body: bytes, about: Subject) -> ApiError:
        if code == 401:
            refused = f"the API server at {self.server} does not accept these credentials"
            return ApiError(code, ": ".join(filter(None, [refused, self._login.failure])))
        try:
            status = msgspec.json.decode(body, type=dict)
            return ApiError(code, about.masked(str(status["message"])), status)
        except (msgspec.DecodeError, KeyError):  # a proxy's page
            return ApiError(code, f"{self.server} answered HTTP {code}")


_decode_lines = msgspec.json.Decoder().decode_lines
