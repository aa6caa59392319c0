"""The web view's HTTP server. It answers only GET, only on loopback, and only under its secret path."""

import asyncio
import secrets
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.resources import files
from os import strerror

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from gitops_ctl.config.settings import Settings
from gitops_ctl.kube.connection import Address
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Object
from gitops_ctl.status.collect import open_collector
from gitops_ctl.status.follow import Outage, follow
from gitops_ctl.status.model import ClusterStatus
from gitops_ctl.status.scope import ScopeOptions
from gitops_ctl.ui import pages
from gitops_ctl.ui.paging import Params
from gitops_ctl.ui.releases import releases
from gitops_ctl.ui.view import View
from gitops_ctl.ui.working_tree import WorkingTreeDiff

_LOOPBACK = "127.0.0.1"
# Any port is accepted in Host, because an SSH tunnel may have another one at its near end.
_HOST_NAMES = (_LOOPBACK, "localhost")
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

Page = Callable[[View, Params], Awaitable[Object]]


async def serve(
    address: Address,
    settings: Settings,
    namespace: str | None,
    port: int,
    working_tree: Callable[[str], WorkingTreeDiff] | None,
    announce: Callable[[str], None],
) -> None:
    """Runs until it is cancelled. `working_tree` is given the namespace, and `announce` the URL."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = strerror(error.errno or 0)
        raise Fatal(f"cannot listen on {_LOOPBACK}:{port}: {cause}; choose another --port") from None
    with listener:
        async with open_collector(address, settings, ScopeOptions(namespace), with_history=True) as collector:
            diff = working_tree(collector.scope.namespace) if working_tree else None
            server = _Server(View(collector, await collector.collect()), diff)
            runner = web.AppRunner(server.application(), access_log=None, shutdown_timeout=0.1)
            await runner.setup()
            try:
                await web.SockSite(runner, listener).start()
                announce(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{server.token}/")
                await follow(collector, server.show)
            finally:
                await runner.cleanup()


class _Server:
    def __init__(self, view: View, diff: WorkingTreeDiff | None) -> None:
        # In the path, not in a cookie: a browser sends a cookie to every port of the same host.
        self.token = secrets.token_urlsafe(24)
        self._view = view
        self._outage: Outage | None = None
        self._changed = asyncio.Event()
        self._assets = {
            each.name: each.read_bytes() for each in files(__package__).joinpath("assets").iterdir()
        }
        self._pages: dict[str, Page] = {
            "overview": pages.overview,
            "app": pages.app,
            "object": pages.one_object,
            "releases": releases,
            **({"diff": diff.page} if diff else {}),
        }

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._admit])
        application.on_response_prepare.append(_add_headers)
        application.router.add_get("/{token}", self._add_slash)
        application.router.add_get("/{token}/{name:[^/]*}", self._asset)
        application.router.add_get("/{token}/api/changes", self._changes)
        application.router.add_get("/{token}/api/{name}", self._page)
        return application

    def show(self, status: ClusterStatus, outage: Outage | None) -> None:
        self._view, self._outage = View(self._view.collector, status), outage
        self._changed.set()
        self._changed = asyncio.Event()

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if host.partition(":")[0] not in _HOST_NAMES:  # a site whose name was pointed at this machine
            raise web.HTTPForbidden(text=f"This page is served only as {' or '.join(_HOST_NAMES)}.")
        token = request.raw_path.removeprefix("/").partition("/")[0]
        if not (token.isascii() and secrets.compare_digest(token, self.token)):
            raise web.HTTPForbidden(text="Open the whole URL that `gitops-ctl ui` printed when it started.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="Other sites may not read this page.")
        return await handler(request)

    async def _add_slash(self, _: web.Request) -> web.Response:
        raise web.HTTPFound(f"/{self.token}/")

    async def _asset(self, request: web.Request) -> web.Response:
        name = request.match_info["name"] or "index.html"
        content_type = _TYPES.get(name.rpartition(".")[2])
        if name not in self._assets or content_type is None:
            raise web.HTTPNotFound
        return web.Response(body=self._assets[name], content_type=content_type, charset="utf-8")

    async def _page(self, request: web.Request) -> web.Response:
        page = self._pages.get(request.match_info["name"])
        if page is None:
            raise web.HTTPNotFound(text="Start `gitops-ctl ui` in a checkout to compare its working tree.")
        try:
            data = await page(self._view, request.query)
        except Fatal as error:
            return web.Response(status=404 if isinstance(error, pages.NotFound) else 502, text=str(error))
        return web.Response(body=msgspec.json.encode(data), content_type="application/json")

    async def _changes(self, request: web.Request) -> web.WebSocketResponse:
        """A WebSocket, because a browser allows only six open HTTP requests for all tabs of one server."""
        browser = web.WebSocketResponse(heartbeat=30, timeout=0.1)
        await browser.prepare(request)
        sending = asyncio.create_task(self._send_changes(browser))
        try:
            async for _ in browser:
                pass
        finally:
            sending.cancel()
        return browser

    async def _send_changes(self, browser: web.WebSocketResponse) -> None:
        with suppress(ConnectionError):
            while True:
                changed, collector = self._changed, self._view.collector
                lost, lost_at = self._outage or (None, None)
                session = {
                    "context": collector.client.context,
                    "server": collector.client.server,
                    "namespace": collector.scope.namespace,
                    "hasCheckout": "diff" in self._pages,
                    "attention": len(self._view.problems),
                    "lost": lost,
                    "lostAt": lost_at,
                }
                await browser.send_json(session)
                await changed.wait()


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
