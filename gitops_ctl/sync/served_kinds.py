"""Whether the cluster has a place for a document: its kind, its version and its scope."""

from collections.abc import Set

from gitops_ctl.apply.writer import Writer
from gitops_ctl.load.snapshot import Document, Scope
from gitops_ctl.model.identity import Key
from gitops_ctl.runtime.errors import Failure, Retry


class ServedKinds:
    def __init__(self, writer: Writer) -> None:
        self.unrecognised: dict[Key, Scope] = {}  # documents that the server has no place for
        self.foreign_groups: Set[str] = set()  # API groups that something other than gitops-ctl provides
        self._writer = writer

    async def check(self, document: Document, api_version: str) -> None:
        """While the document waits, the version is that of the state which it keeps."""
        key, discovery = document.key, self._writer.discovery
        kind = key.group_kind
        if key.group in self.foreign_groups:
            raise Failure(
                "ForeignApi", f"something other than gitops-ctl provides {key.group} here", Retry.NEVER
            )
        if self._writer.served(kind, api_version) is None:
            await discovery.refresh(max_age=1)
        resource = self._writer.served(kind, api_version)
        if resource is None and key.group in discovery.unavailable:
            raise Failure("ApiUnavailable", f"the API {api_version} is down")
        if resource is None and (served := discovery.versions(kind)):
            raise Failure("UnknownVersion", f"the cluster serves {key.kind} only as {', '.join(served)}")
        if resource is None or resource.namespaced != bool(key.namespace):
            self.unrecognised[key] = document.scope
        if resource is None:
            raise Failure(
                "UnknownKind", f"the cluster has no {key.kind} in {api_version}: is its CRD missing?"
            )
        if resource.namespaced and not key.namespace:
            raise Failure("WrongScope", f"{key.kind} is namespaced: add metadata.namespace", Retry.NEVER)
        if key.namespace and not resource.namespaced:
            fix = "this `specs` entry may not declare it" if document.scope else "remove its namespace"
            raise Failure("WrongScope", f"{key.kind} is cluster-scoped: {fix}", Retry.NEVER)
        self.unrecognised.pop(key, None)  # not sooner: pruning may run while discovery is awaited
