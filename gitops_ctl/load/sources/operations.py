"""The Jobs of a chart that tests `.Release.IsInstall` or `.Release.IsUpgrade`.

One rendering has to serve the install and every upgrade. So a Job that the chart prints for only one of them
becomes a hook of that one, or a Job that fills a new database would run again on one that is in use.
"""

from collections.abc import Sequence

from gitops_ctl.load.sources.build import Built
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Object, digest
from gitops_ctl.model.metadata import with_metadata
from gitops_ctl.model.nested import dig
from gitops_ctl.order.waves import HELM_HOOK


def for_both_operations(install: Sequence[Built], upgrade: Sequence[Built]) -> list[Built]:
    """The objects of the install, with the Jobs of the upgrade that differ from them."""
    first, later = (
        {each.name: each for each in objects if each.kind == "Job"} for objects in (install, upgrade)
    )
    shared = {name for name in first.keys() & later.keys() if _serves_both(first[name], later[name])}
    objects: list[Built | None] = [
        _only_on("install", each, each.name) if each.kind == "Job" and each.name not in shared else each
        for each in install
    ]
    objects += (
        _only_on("upgrade", job, f"{name[:57]}-{digest(name)[:5]}" if name in first else name)
        for name, job in later.items()
        if name not in shared
    )
    return [each for each in objects if each]


def _serves_both(install: Built, upgrade: Built) -> bool:
    return (dig(install.obj, "spec"), _events(install)) == (dig(upgrade.obj, "spec"), _events(upgrade))


def _events(job: Built) -> list[str]:
    written = str(dig(job.obj, "metadata", "annotations", HELM_HOOK) or "post-install,post-upgrade")
    return [each.strip().lower() for each in written.split(",")]


def _only_on(operation: str, job: Built, name: str) -> Built | None:
    """None for a hook that Helm would not run in this operation either.

    A Job that was no hook still starts with the other objects, which may need it to become healthy.
    """
    events = ",".join(each for each in _events(job) if each.endswith(f"-{operation}"))
    is_hook = dig(job.obj, "metadata", "annotations", HELM_HOOK)
    mark = {HELM_HOOK: events} if is_hook else {well_known.ONLY_ON: operation}

    def marked(obj: Object) -> Object:
        annotations = {**(dig(obj, "metadata", "annotations") or {}), **mark}
        return with_metadata(obj, annotations=annotations, **({"name": name} if name else {}))

    return Built(marked(job.obj), job.written_in, fresh=job.fresh and marked(job.fresh)) if events else None
