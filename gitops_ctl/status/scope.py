"""Which part of a cluster a status covers, and whether the caller's rights reach beyond one namespace."""

from typing import NamedTuple

from gitops_ctl.api.app_status import KIND as APP_STATUS
from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.api.names import DNS_LABEL
from gitops_ctl.kube.client import METADATA_LIST, Client
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Key
from gitops_ctl.status.object_names import parse_object


class ScopeOptions(NamedTuple):
    """The options of a command that narrow its scope, as they were typed."""

    namespace: str | None = None
    app: str | None = None
    object: str | None = None


class Scope(NamedTuple):
    namespace: str = ""  # empty for the whole cluster
    app: str | None = None
    object: Key | None = None


async def resolve_scope(client: Client, discovery: Discovery, options: ScopeOptions) -> Scope:
    """Falls back to one namespace for a caller who may not read the whole cluster."""
    key = None
    if options.object is not None:
        if DNS_LABEL.fullmatch(name := options.object):
            raise Fatal(
                f"{name} is not an object's KIND/NAMESPACE/NAME: did you mean -n {name}, or --app {name}?"
            )
        key = parse_object(discovery, options.object, options.namespace or client.namespace)
        if options.namespace not in (None, key.namespace):
            raise Fatal(f"{key} is not in the namespace {options.namespace}")
    if options.namespace:
        await probe(client, options.namespace)
        return Scope(options.namespace, options.app, key)
    refusal = await _refusal(client, "")
    if refusal is None:
        return Scope("", options.app, key)
    # The app of a team is usually named after the team's namespace.
    for namespace in [key.namespace] if key else [options.app, client.namespace]:
        if namespace and DNS_LABEL.fullmatch(namespace) and await _refusal(client, namespace) is None:
            return Scope(namespace, options.app, key)
    raise Fatal(f"{refusal}\nWith a team member's rights, name your namespace: -n NAMESPACE")


async def probe(client: Client, namespace: str) -> None:
    """Raises unless the server answers, and lets the caller read what syncs report in this scope."""
    kind, place = (APP_STATUS, f"namespaces/{namespace}/") if namespace else (GIT_SYNC, "")
    path = f"/apis/{kind.api_version}/{place}{kind.plural}"
    try:
        await client.request("GET", path, params={"limit": "1"}, accept=METADATA_LIST, urgent=True)
    except ApiError as error:
        if error.code != 404:  # nothing has been synced yet
            raise


async def _refusal(client: Client, namespace: str) -> ApiError | None:
    try:
        await probe(client, namespace)
    except ApiError as error:
        if error.code != 403:
            raise
        return error
    return None
