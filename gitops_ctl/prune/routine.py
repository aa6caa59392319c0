"""Deletions that come in numbers from one ordinary edit, and so are no sign of a mistake."""

import re
from collections.abc import Mapping

from gitops_ctl.model.builtin import CONFIG_MAP, SECRET
from gitops_ctl.model.identity import Key
from gitops_ctl.prune.intent import Intent

_GENERATED = re.compile(r"(.+-)[2456789bcdfghkmt]{10}")  # the characters of kustomize's name hash


def routine_deletions(leaving: Mapping[Key, str], intent: Intent) -> set[Key]:
    """Generated objects that stay under a new hash, and the baseline of a team that goes.

    `leaving` gives each object's app.
    """
    namespaces = {key.name for key in leaving if intent.takes_namespace(key)}
    routine = {key for key, app in leaving.items() if key.namespace in namespaces and app in intent.baselines}
    if generated := {key: stem for key in leaving if (stem := _without_hash(key))}:
        declared = set(map(_without_hash, intent.snapshot.documents))
        routine |= {key for key, stem in generated.items() if stem in declared}
    return routine


def _without_hash(key: Key) -> Key | None:
    found = _GENERATED.fullmatch(key.name) if key.group_kind in (CONFIG_MAP, SECRET) else None
    return key._replace(name=found[1]) if found else None
