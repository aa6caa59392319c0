"""The ways in which work on an object can end short of done."""

from enum import Enum, auto

from gitops_ctl.kube.errors import ApiError

# Admission refuses objects in a new namespace until Kubernetes' own controllers have been there.
_NOT_SET_UP = ('serviceaccount "default" not found', "status unknown for quota")

CHANGED = "Changed"  # the reason when an object moved on under us, which is no fault of its own


class Retry(Enum):
    SOON = auto()  # a transient error: even a single pass tries again
    LATER = auto()  # something else must change first; a daemon keeps looking
    NEVER = auto()  # only new input can help


class ReconcileError(Exception):
    """`reason` is one CamelCase word, for conditions and Events."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Waiting(ReconcileError):
    """Nothing is wrong yet, and a watch will say when to go on."""


class Failure(ReconcileError):
    def __init__(self, reason: str, message: str, retry: Retry = Retry.LATER, after: float = 0) -> None:
        super().__init__(reason, message)
        self.retry = retry
        self.after = after  # the least time before the next try

    @classmethod
    def of(cls, error: ApiError) -> "Failure":
        if error.code == 422 and "already allocated" in error.verbatim:  # a node port or an address
            return cls("Invalid", str(error))
        if (error.code == 422 and any("field" in cause for cause in error.causes)) or misfits_schema(error):
            return cls("Invalid", str(error), Retry.NEVER)
        if error.code == 403 and any(text in error.verbatim for text in _NOT_SET_UP):
            return cls("Forbidden", str(error), Retry.SOON, after=1)
        if error.code == 409:
            return cls(CHANGED, str(error), Retry.SOON)
        if error.retryable:
            return cls("RequestFailed", str(error), Retry.SOON)
        return cls(error.reason or "Refused", str(error))


def misfits_schema(error: ApiError) -> bool:
    """An apply with an unknown field, or a value of the wrong type, is answered with 500."""
    return "failed to create typed patch object" in error.verbatim
