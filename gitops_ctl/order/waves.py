"""Reading Argo CD's waves and hooks, and Helm's hooks, from an object's annotations."""

import re
from enum import Enum, auto
from typing import NamedTuple

from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import JOB, POD
from gitops_ctl.model.diagnostics import Problem, SpecError
from gitops_ctl.model.identity import Key

ARGO_WAVE, ARGO_HOOK = "argocd.argoproj.io/sync-wave", "argocd.argoproj.io/hook"
HELM_HOOK, HELM_WEIGHT = "helm.sh/hook", "helm.sh/hook-weight"
RUNNABLE = (JOB, POD)  # a hook of another kind is only put in order

_ARGO_PHASES = {"presync": -1, "sync": 0, "postsync": 1}
_HELM_PHASES = {"pre": -1, "post": 1}
_NUMBER = re.compile(r"[-+]?[0-9]{1,18}")


class Operation(Enum):
    """What a change to a source is, in Helm's terms."""

    INSTALL = auto()
    UPGRADE = auto()


class Wave(NamedTuple):
    phase: int = 0  # before, with or after the ordinary objects
    number: int = 0
    name: str = ""  # Helm runs the hooks of one weight one at a time, by name


class Placement(NamedTuple):
    waves: dict[Operation, Wave]  # a hook lacks the operations on which it does not run
    is_hook: bool


def placement(key: Key, annotations: dict[str, str]) -> Placement | None:
    """None if it has no wave or hook. Argo CD's hook outranks Helm's, as it does there. Raises SpecError."""
    if phases := [_ARGO_PHASES[each] for each in _words(annotations, ARGO_HOOK) if each in _ARGO_PHASES]:
        return Placement(dict.fromkeys(Operation, Wave(min(phases), _number(annotations, ARGO_WAVE))), True)
    waves: dict[Operation, Wave] = {}
    for word in _words(annotations, HELM_HOOK):
        when, _, what = word.partition("-")
        if when in _HELM_PHASES and (operation := Operation.__members__.get(what.upper())):
            number = _number(annotations, ARGO_WAVE if ARGO_WAVE in annotations else HELM_WEIGHT)
            wave = Wave(_HELM_PHASES[when], number, key.name if key.group_kind in RUNNABLE else "")
            waves[operation] = min(wave, waves.get(operation, wave))
    if waves:
        return Placement(waves, True)
    if operation := Operation.__members__.get(annotations.get(well_known.ONLY_ON, "").upper()):
        return Placement({operation: Wave(0, _number(annotations, ARGO_WAVE))}, True)
    if ARGO_WAVE in annotations:
        return Placement(dict.fromkeys(Operation, Wave(0, _number(annotations, ARGO_WAVE))), False)
    return None


def _words(annotations: dict[str, str], name: str) -> list[str]:
    return [word.strip().lower() for word in annotations.get(name, "").split(",")]


def _number(annotations: dict[str, str], name: str) -> int:
    text = annotations.get(name, "").strip() or "0"
    if not _NUMBER.fullmatch(text):
        path = ("metadata", "annotations", name)
        raise SpecError(Problem(path, f"`{name}` must be a whole number", 'write it like "-1"'))
    return int(text)
