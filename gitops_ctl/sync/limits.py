"""The limits of a limited app that only the cluster can show. `check/limits.py` has the others."""

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.apply import ownership
from gitops_ctl.apply.writer import Writer
from gitops_ctl.check import rbac
from gitops_ctl.check.limits import adoption_problem, bound_role
from gitops_ctl.load.snapshot import Document, Snapshot
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.runtime.errors import Failure


def may_adopt(document: Document) -> bool:
    return adoption_problem(document.key, document.app) is None


async def check_limits(writer: Writer, document: Document, snapshot: Snapshot, manager: str) -> None:
    """Raises Failure if applying the document would take another's object, or grant more than Git shows."""
    if not document.app.limited:
        return
    if problem := adoption_problem(document.key, document.app):
        # Specs are many, and one that the cache lacks is refused later by `may_adopt`.
        is_spec = document.key.group_kind in KINDS
        live = writer.cache.get(document.key) if is_spec else await _live(writer, document.key, manager)
        if live and _is_anothers(live, document, snapshot, manager):
            raise Failure("NotOwned", f"it already exists, and {problem.message}; {problem.hint}")
    if role := bound_role(document.key, document.body):
        # A Role that exists under the declared one's name, and was not taken over, can grant anything.
        declared = snapshot.documents.get(role)
        ceiling = [*rbac.ADMIN, *rbac.rules_of(declared and declared.body)]
        for _, excess in rbac.beyond(rbac.rules_of(await _live(writer, role, manager)), ceiling):
            raise Failure(
                "BeyondLimits", f"in the cluster {role} grants {excess}, so a limited app may not bind it"
            )


async def _live(writer: Writer, key: Key, manager: str) -> Object | None:
    """Only our own objects are watched, so the cache can be trusted only for them."""
    cached = writer.cache.get(key)
    return cached if cached and ownership.applied_by(cached, manager) is not None else await writer.fetch(key)


def _is_anothers(live: Object, document: Document, snapshot: Snapshot, manager: str) -> bool:
    app = well_known.annotation(live, well_known.APP)
    if app == document.app.name or ownership.is_child(live):  # a child's own spec decides who may have it
        return False
    # Ours under a name that no app has: the app was renamed, or an earlier release applied the object.
    return app in snapshot.apps or ownership.applied_by(live, manager) is None
