"""Expanding all of a repo's documents, kind by kind, as the controllers of a cluster would."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import NamedTuple

from gitops_ctl.api.kind import SpecKind
from gitops_ctl.api.kinds import SPEC_KINDS, WEBSITE
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.render import references
from gitops_ctl.render.faults import SpecFault
from gitops_ctl.render.memo import Memo
from gitops_ctl.render.renderer import Pass, Renderer


def renderer_of(kind: SpecKind) -> Renderer:
    renderer = resolve_name(kind.renderer)
    if not isinstance(renderer, Renderer):
        raise TypeError(f"{kind.renderer} is not a Renderer")
    return renderer


_RENDERERS = {group_kind: renderer_of(kind) for group_kind, kind in SPEC_KINDS.items()}


class Expansion(NamedTuple):
    objects: dict[Key, Object]  # the plain manifests, and the children that are not specs
    # The children at every level, each with the declared documents that it comes from.
    produced: dict[Key, tuple[Key, ...]]
    sites: dict[Key, Object]  # the Websites, declared or produced
    faults: list[SpecFault]


def child_keys(key: Key) -> list[Key]:
    """The children that a spec of this name can have, even if the spec is invalid."""
    renderer = _RENDERERS.get(key.group_kind)
    return renderer.child_keys(key) if renderer else []


def expected_children(spec: Object) -> list[Key]:
    """The children that a valid spec's fields ask for, among its `child_keys`."""
    renderer = _RENDERERS.get(Key.of(spec).group_kind)
    return renderer.expected_children(spec) if renderer else []


class Expander:
    """Remembers its last call, and renders again only the specs whose documents have changed since."""

    def __init__(self) -> None:
        self._memo = Memo()

    def expand(self, documents: Mapping[Key, Object], contents: Mapping[Key, str]) -> Expansion:
        """`contents` has a digest for each declared ConfigMap and Secret."""
        run = Pass(documents, contents, self._memo, specs={kind: {} for kind in SPEC_KINDS})
        for key, document in documents.items():
            run.specs.get(key.group_kind, run.objects)[key] = document
        produced: dict[Key, tuple[Key, ...]] = {}
        for kind in SPEC_KINDS.values():
            _expand(kind, run, produced)
        sites = run.specs[WEBSITE]
        faults = [
            *run.faults,
            *references.shared_selectors(sites, produced),
            *references.shared_addresses(sites, produced),
        ]
        self._memo.forget_unused()
        return Expansion(run.objects, produced, sites, list(dict.fromkeys(faults)))


def _expand(kind: SpecKind, run: Pass, produced: dict[Key, tuple[Key, ...]]) -> None:
    """Adds the children of one kind's specs to the pass. Where two documents yield one key, both fail."""
    homes = {child_kind: run.specs.get(child_kind, run.objects) for child_kind in kind.child_kinds}
    for rendered in _RENDERERS[kind.group_kind].expand(run):
        sources = rendered.sources
        for key, child in rendered.children.items():
            if (home := homes.get(key.group_kind)) is None:
                raise TypeError(f"{key.group_kind} is missing from the child_kinds of {kind.kind}")
            if key in produced or key in run.documents:
                rival = produced[key][0] if key in produced else key
                produced[key] = (*produced.get(key, ()), *sources)
                run.faults += (
                    each for source in sources for each in references.collision(key, rival, source)
                )
                continue
            produced[key] = sources
            if child is not None:
                home[key] = child
                if home is not run.objects:
                    run.origins[key] = rendered
