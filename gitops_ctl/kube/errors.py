"""A request that the API server refused, or never answered."""

import re

from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Object

_DENIED = re.compile(r'cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "(.+?)")?')


class ApiError(Fatal):
    """`code` is the HTTP status, or 0 when there was no answer. As text, it is safe to show."""

    def __init__(self, code: int, message: str, status: Object | None = None) -> None:
        super().__init__(_with_missing_rule(message) if code == 403 else message)
        self.code = code
        # `verbatim` and `causes` are not masked. They are for telling refusals apart, never for showing.
        self.verbatim = str((status or {}).get("message", message))
        self.reason: str = (status or {}).get("reason", "")
        self.causes: list[Object] = ((status or {}).get("details") or {}).get("causes") or []

    @property
    def retryable(self) -> bool:
        """Whether the same request may well succeed in a moment."""
        return self.code in (0, 401, 408, 409, 410, 429) or self.code >= 500


def _with_missing_rule(message: str) -> str:
    denied = _DENIED.search(message)
    if not denied:
        return message
    verb, resource, group, namespace = denied.groups()
    where = f" in namespace {namespace}" if namespace else ""
    return (
        f'{message}; add the rule {{apiGroups: ["{group}"], resources: [{resource}], verbs: [{verb}]}}{where}'
    )
