"""A client that lists and watches Secrets and ConfigMaps without fetching their data."""

import re
from collections.abc import AsyncGenerator, Mapping

from gitops_ctl.kube.client import JSON, METADATA, METADATA_LIST, Client
from gitops_ctl.model.identity import Object

# The health of these kinds is in their metadata, and their data is secret or large.
_is_metadata_only = re.compile("/api/v1(/namespaces/[^/]+)?/(secrets|configmaps)").fullmatch


class MetadataClient(Client):
    async def list_all(
        self, path: str, params: Mapping[str, str], *, accept: str = JSON
    ) -> tuple[list[Object], str]:
        return await super().list_all(
            path, params, accept=METADATA_LIST if _is_metadata_only(path) else accept
        )

    def watch(
        self, path: str, params: Mapping[str, str], version: str, *, accept: str = JSON
    ) -> AsyncGenerator[tuple[str, Object]]:
        return super().watch(path, params, version, accept=METADATA if _is_metadata_only(path) else accept)
