"""The daemon's HTTP endpoints: health, metrics, and the push webhook."""

import hmac
import logging
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from gitops_ctl.daemon.daemon import Daemon
from gitops_ctl.model.diagnostics import Fatal

log = logging.getLogger(__name__)

SECRET_VARIABLE = "GITOPS_CTL_WEBHOOK_SECRET"
LARGEST_PUSH = 25 * 2**20  # the most that GitHub sends
_NO_HOOK = f"; /hook is off, because {SECRET_VARIABLE} is not set"
# aiohttp logs a traceback for each malformed request, and quotes its headers, tokens included.
_SILENT = logging.Logger(__name__, logging.CRITICAL)


@asynccontextmanager
async def listening(daemon: Daemon, host: str, port: int) -> AsyncIterator[None]:
    secret = os.fsencode(os.environ.pop(SECRET_VARIABLE, "").strip())  # so that no child inherits it

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n") if daemon.is_ready else web.Response(status=503, text="not ready\n")

    async def metrics(_: web.Request) -> web.Response:
        body = generate_latest(daemon.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def hook(request: web.Request) -> web.Response:
        if not await _is_authentic(request, secret):
            raise web.HTTPUnauthorized
        await daemon.on_push()  # the body is never parsed: Git alone says what changed
        return web.Response(status=202, text="accepted\n")

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    if secret:
        app.add_routes([web.post("/hook", hook)])
    runner = web.AppRunner(app, access_log=None, logger=_SILENT, shutdown_timeout=0.5, auto_decompress=False)
    await runner.setup()
    try:
        try:
            await web.SockSite(runner, _bind(host, port)).start()
        except OSError as error:
            raise Fatal(f"cannot listen on {_shown(host, port)}: {error.strerror}") from error
        log.info("listening on %s%s", _shown(*runner.addresses[0][:2]), "" if secret else _NO_HOOK)
        yield
    finally:
        await runner.cleanup()


def _bind(host: str, port: int) -> socket.socket:
    """No host means every address, of IPv6 too where the system has it."""
    if not host and socket.has_dualstack_ipv6():
        return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def _shown(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def _is_authentic(request: web.Request, secret: bytes) -> bool:
    """Checks GitHub's signature or GitLab's token. The body is hashed as it arrives, and not kept."""
    signature, size = hmac.new(secret, digestmod="sha256"), 0
    if (request.content_length or 0) > LARGEST_PUSH:
        raise web.HTTPRequestEntityTooLarge(LARGEST_PUSH, request.content_length or 0)
    async for chunk in request.content.iter_any():
        size += len(chunk)
        if size > LARGEST_PUSH:
            raise web.HTTPRequestEntityTooLarge(LARGEST_PUSH, size)
        signature.update(chunk)
    proofs = {"X-Hub-Signature-256": f"sha256={signature.hexdigest()}".encode(), "X-Gitlab-Token": secret}
    return any(
        hmac.compare_digest(os.fsencode(request.headers.get(name, "")), proof)
        for name, proof in proofs.items()
    )
