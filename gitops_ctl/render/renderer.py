"""What each kind provides so that one loop can expand it, and what that loop gives it to read."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from gitops_ctl.model.diagnostics import Problem
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.render.faults import SpecFault
from gitops_ctl.render.memo import Memo

Blame = Callable[[Problem], SpecFault]
"""Turns a problem of a produced spec into a fault of the declared document that caused it."""


class Rendered(NamedTuple):
    """Children that come from the same declared documents."""

    sources: tuple[Key, ...]
    children: Mapping[Key, Object | None]  # None reserves the key of a child that could not be rendered
    blame: Blame | None = None  # needed if the children are specs that may fail to render


class Pass(Struct):
    """One expansion of a repo, as far as it has come. Renderers add to `faults`, and only read the rest."""

    documents: Mapping[Key, Object]
    contents: Mapping[Key, str]  # a digest for each declared ConfigMap and Secret
    memo: Memo
    specs: dict[GroupKind, dict[Key, Object]]  # declared or produced
    objects: dict[Key, Object] = {}  # everything that is not a spec
    origins: dict[Key, Rendered] = {}  # of each produced spec
    faults: list[SpecFault] = []

    def sources(self, spec: Key) -> tuple[Key, ...]:
        """The declared documents that a spec comes from. A declared spec is its own source."""
        origin = self.origins.get(spec)
        return origin.sources if origin else (spec,)

    def fault(self, spec: Key, problem: Problem) -> SpecFault:
        origin = self.origins.get(spec)
        return origin.blame(problem) if origin and origin.blame else SpecFault(self.sources(spec)[0], problem)


class Renderer(NamedTuple):
    expand: Callable[[Pass], Iterable[Rendered]]
    """The children of all the specs of its kind."""
    child_keys: Callable[[Key], list[Key]]
    """The children that a spec of this name can have, as far as their names follow from its own."""
    expected_children: Callable[[Object], list[Key]]
    """The children that this spec's fields ask for, among its `child_keys`."""


def no_named_children(spec: Key | Object) -> list[Key]:
    return []
