"""A client that lists and watches Secrets and ConfigMaps without fetching their data."""

from collections.abc import AsyncGenerator, Mapping

from gitops_ctl.kube.client import JSON, METADATA, METADATA_LIST, Client
from gitops_ctl.model.identity import Object

# The health of these kinds is in their metadata, and their data is secret or large.
_METADATA_ONLY = ("/api/v1/secrets", "/api/v1/configmaps")


class MetadataClient(Client):
    async def list_all(
        self, path: str, params: Mapping[str, str], *, accept: str = JSON
    ) -> tuple[list[Object], str]:
        return await super().list_all(
            path, params, accept=METADATA_LIST if path in _METADATA_ONLY else accept
        )

    def watch(
        self, path: str, params: Mapping[str, str], version: str, *, accept: str = JSON
    ) -> AsyncGenerator[tuple[str, Object]]:
        return super().watch(path, params, version, accept=METADATA if path in _METADATA_ONLY else accept)
