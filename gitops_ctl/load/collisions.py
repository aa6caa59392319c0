"""Deciding who is at fault when two documents want one object.

An unlimited app wins over a limited one. Of two limited apps, the one whose namespace holds the object wins
over one that reaches in. Between equals nobody wins, and the object keeps its last applied state.
"""

from collections.abc import Iterable, Mapping
from itertools import permutations
from typing import NamedTuple

from gitops_ctl.load.snapshot import Document, in_scope
from gitops_ctl.load.unit import Declaration
from gitops_ctl.model.diagnostics import Diagnostic, Problem
from gitops_ctl.model.identity import Key
from gitops_ctl.render.expansion import Expansion, child_keys
from gitops_ctl.render.faults import SpecFault


class Winners(NamedTuple):
    declared: dict[Key, Declaration]
    faulty: set[Key]  # invalid, or declared twice by equals
    diagnostics: list[Diagnostic]


def one_for_each_key(declarations: Iterable[Declaration]) -> Winners:
    declared, faulty, diagnostics = winners = Winners({}, set(), [])
    for each in sorted(declarations, key=lambda each: each.app.limited):
        first = declared.setdefault(each.key, each)
        if first is not each:
            message = f"{each.key} is declared twice, first at {first.origin(())}"
            diagnostics.append(each.diagnostic(Problem((), message, "remove or rename one")))
            if first.app.limited == each.app.limited:
                faulty.add(each.key)
        elif each.document is None:
            faulty.add(each.key)
    # An invalid spec is not expanded, but its children are still not a limited app's to take.
    for spec in [key for key in faulty if not declared[key].app.limited]:
        for key in child_keys(spec):
            if key in declared and declared[key].app.limited:
                problem = Problem((), f"{spec} makes {key}; see {declared[spec].origin(())}", "remove it")
                diagnostics.append(declared.pop(key).diagnostic(problem))
    return winners


def lost_collisions(expansion: Expansion, documents: Mapping[Key, Document]) -> list[SpecFault]:
    """The findings of the documents that lose to another one. Expanding without them clears the winners."""
    errors = [each for each in expansion.faults if each.other and each.severity == "error"]
    if not errors:
        return []
    intrudes: dict[tuple[Key, Key], bool] = {}  # for each document and each rival for an object that it makes
    for key, origins in expansion.produced.items():
        rivals = (*origins, key) if key in documents else origins
        for one, other in permutations(rivals, 2):
            outside = not in_scope(key, documents[one].scope)
            intrudes[one, other] = outside or intrudes.get((one, other), False)

    def rank(key: Key, rival: Key) -> tuple[bool, bool]:
        return not documents[key].app.limited, not intrudes[key, rival]

    return [
        each
        for each in errors
        if each.other
        and (each.key, each.other) in intrudes
        and rank(each.key, each.other) < rank(each.other, each.key)
    ]
