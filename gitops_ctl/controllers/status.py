"""Building a custom resource's status, and writing it only when it has changed."""

from typing import Any

from gitops_ctl.apply.health import condition
from gitops_ctl.apply.writer import Writer
from gitops_ctl.model.identity import Object
from gitops_ctl.model.timestamps import timestamp

_LONGEST_MESSAGE = 2000


class StatusBuilder:
    def __init__(self, obj: Object) -> None:
        self.fields: dict[str, Any] = {}
        self._obj = obj
        self._conditions: dict[str, Object] = {}

    def set(self, name: str, holds: bool, reason: str, message: str) -> None:
        before = condition(self._obj, name)
        status = "True" if holds else "False"
        since = before["lastTransitionTime"] if before.get("status") == status else None
        self._conditions[name] = {
            "type": name,
            "status": status,
            "reason": reason,
            "message": message[:_LONGEST_MESSAGE],
            "lastTransitionTime": since or timestamp(),
            "observedGeneration": self._obj["metadata"]["generation"],
        }

    def has(self, name: str) -> bool:
        return name in self._conditions

    def holds(self, name: str) -> bool:
        return self._conditions.get(name, {}).get("status") == "True"

    async def write(self, writer: Writer) -> None:
        status = {
            **self.fields,
            "observedGeneration": self._obj["metadata"]["generation"],
            "conditions": [self._conditions[name] for name in sorted(self._conditions)],
        }
        if status != self._obj.get("status"):
            await writer.patch_status(self._obj, [{"op": "add", "path": "/status", "value": status}])
