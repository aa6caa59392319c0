"""The words for the state of a sync or an app."""

from enum import StrEnum


class Reason(StrEnum):
    """A later release may store others, so a field that holds one of these is plain text."""

    # A sync stores these in its GitSync.
    SYNCED = "Synced"
    PROGRESSING = "Progressing"
    HELD = "Held"
    FAILED = "Failed"
    SUSPENDED = "Suspended"
    SOURCE_UNAVAILABLE = "SourceUnavailable"
    # `status` works these out.
    NOT_SYNCED = "NotSynced"  # the cluster has no GitSync of that name
    RESUMED = "Resumed"  # no pass has run since a suspension ended
    INCOMPLETE = "Incomplete"  # the sync reported success, and declared objects have gone since
