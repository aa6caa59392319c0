"""Which documents decide what an object is."""

from collections.abc import Callable
from functools import cache

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.identity import Key
from gitops_ctl.order.members import Members


def documents_behind(snapshot: Snapshot) -> Callable[[Key], list[Key]]:
    """Gives an object's own document, or else the specs that make it, with their Releases and Targets."""
    bodies = {key: document.body for key, document in snapshot.documents.items()}
    members = Members(bodies, snapshot.produced, snapshot.sites)

    @cache
    def specs(origins: tuple[Key, ...]) -> list[Key]:
        return [key for key in members.with_inputs(origins) if key.group_kind in KINDS and key in bodies]

    return lambda key: [key] if key in bodies else specs(snapshot.produced.get(key, ()))
