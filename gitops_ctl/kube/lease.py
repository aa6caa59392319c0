"""A Lease that admits one writer at a time. Expiry is timed locally, so clock skew does no harm."""

import asyncio
import logging
import math
import os
import secrets
import socket
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from pathlib import Path

from gitops_ctl.kube.client import Client
from gitops_ctl.kube.discovery import Resource
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.identity import GroupKind, Object, digest

log = logging.getLogger(__name__)

# Leases are in kube-system, which every cluster has, so that all processes contend for the same ones.
NAMESPACE_VARIABLE = "GITOPS_CTL_LEASE_NAMESPACE"  # for a cluster that lets nobody write there
NAMESPACE = os.environ.get(NAMESPACE_VARIABLE) or "kube-system"
LEASES = Resource(GroupKind("coordination.k8s.io", "Lease"), "coordination.k8s.io/v1", "leases", True)


class Lease:
    def __init__(self, client: Client, name: str, role: str, seconds: float) -> None:
        self.name = name
        self._client = client
        self._seconds = seconds
        self._identity = (
            f"{role} {socket.gethostname()} {_process_space()} {os.getpid()} {secrets.token_hex(4)}"
        )
        self._seen: Object | None = None
        self._seen_at = 0.0
        self._held_until = 0.0

    def held(self) -> bool:
        return time.monotonic() < self._held_until

    @property
    def holder(self) -> str:
        """Role, host, process space, process id and a nonce, as last seen."""
        return (self._seen or {}).get("spec", {}).get("holderIdentity") or ""

    def holder_is_active(self) -> bool:
        """Whether the Lease was renewed lately, by the holder's clock. Not safe for taking it over."""
        spec = (self._seen or {}).get("spec", {})
        renewed = datetime.fromisoformat(spec.get("renewTime") or "1970-01-01T00:00:00Z")
        return bool(time.time() - renewed.timestamp() < spec.get("leaseDurationSeconds", 0))

    async def try_acquire(self) -> bool:
        self._see(await self._client.get(LEASES.path(NAMESPACE, self.name), urgent=True))
        if self.holder not in ("", self._identity) and not self.has_expired() and not _died(self.holder):
            self._held_until = 0
            return False
        return await self._write(self._identity)

    def has_expired(self) -> bool:
        return self._expires_in() <= 0

    async def wait_for_turn(self, *, or_renewal: bool = False) -> None:
        """Returns when the Lease is let go or has expired."""
        seen_at = self._seen_at
        while self.holder and not self.has_expired() and not (or_renewal and self._seen_at != seen_at):
            await self._watch(or_renewal)

    async def observe(self) -> None:
        """Watches the Lease until cancelled, without acquiring it."""
        while True:
            async with aclosing(self._changes()) as changes:
                async for _ in changes:
                    pass

    async def _watch(self, until_renewal: bool) -> None:
        seen_at = self._seen_at
        with suppress(TimeoutError):
            async with asyncio.timeout(self._expires_in()) as deadline, aclosing(self._changes()) as changes:
                async for _ in changes:
                    if not self.holder or (until_renewal and self._seen_at != seen_at):
                        return
                    deadline.reschedule(asyncio.get_running_loop().time() + self._expires_in())

    async def _changes(self) -> AsyncGenerator[None]:
        params = {"fieldSelector": f"metadata.name={self.name}"}
        async with aclosing(self._client.watch(LEASES.path(NAMESPACE), params, "")) as events:
            async for event, lease in events:
                if event != "BOOKMARK":
                    self._see(None if event == "DELETED" else lease)
                    yield

    async def keep(self) -> None:
        """Renews the Lease, and returns once it is lost."""
        pause = self._seconds / 5
        with suppress(TimeoutError):
            while self.held():
                async with asyncio.timeout(self._held_until - time.monotonic()):
                    await asyncio.sleep(pause)
                    try:
                        async with asyncio.timeout(self._seconds / 4):  # leaves time for another try
                            if await self._write(self._identity) or await self.try_acquire():
                                pause = self._seconds / 5
                    except (ApiError, TimeoutError) as error:
                        log.debug("cannot renew Lease %s: %s", self.name, error)
                        pause = self._seconds / 30
        self._held_until = 0

    async def release(self) -> None:
        self._held_until = 0
        with suppress(ApiError, TimeoutError):  # it expires anyway
            async with asyncio.timeout(2):
                while self.holder == self._identity and not await self._write(""):
                    self._see(await self._client.get(LEASES.path(NAMESPACE, self.name), urgent=True))

    async def _write(self, holder: str) -> bool:
        started = time.monotonic()
        spec = {
            "holderIdentity": holder,
            "leaseDurationSeconds": math.ceil(self._seconds),
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        if self._seen:
            method, path, meta = "PUT", LEASES.path(NAMESPACE, self.name), self._seen["metadata"]
        else:
            method, path, meta = "POST", LEASES.path(NAMESPACE), {"name": self.name}
        try:
            self._see(await self._client.request(method, path, {"metadata": meta, "spec": spec}, urgent=True))
        except ApiError as error:
            if error.code in (404, 409):  # someone else wrote first
                return False
            raise
        # We stop a third of the term before anyone else may start.
        self._held_until = started + self._seconds * 2 / 3 if holder else 0
        return True

    def _see(self, lease: Object | None) -> None:
        if (lease or {}).get("spec") != (self._seen or {}).get("spec"):
            self._seen_at = time.monotonic()
        self._seen = lease

    def _expires_in(self) -> float:
        seconds: int = (self._seen or {}).get("spec", {}).get("leaseDurationSeconds", 0)
        return self._seen_at + seconds - time.monotonic()


def _process_space() -> str:
    """Equal for two processes only if a process id means the same to both."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        return digest([boot, str(Path("/proc/self/ns/pid").readlink())])[:12]
    except OSError:
        return "-"


def _died(holder: str) -> bool:
    """Whether the holder was a process on this host that has ended. A restart then need not wait."""
    match holder.split(" "):
        case [_, _, space, pid, _] if space == _process_space() != "-" and pid.isdecimal():
            try:
                os.kill(int(pid), 0)
            except OSError as error:
                return isinstance(error, ProcessLookupError)
    return False
