"""Runs the checks of `validate` on a snapshot, and finds the line to fix for each fault."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from functools import cached_property
from itertools import takewhile
from typing import Any

from gitops_ctl.api.hints import did_you_mean
from gitops_ctl.api.kinds import RELEASE, TARGET, WEBSITE
from gitops_ctl.check.faults import ADMISSION_CHECKS, CHECKS, ObjectFault
from gitops_ctl.check.objects import object_faults
from gitops_ctl.load.patch_origin import traced, value_at
from gitops_ctl.load.snapshot import Document, Snapshot, in_scope
from gitops_ctl.model import well_known
from gitops_ctl.model.diagnostics import Diagnostic, FieldPath, Problem
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.nested import dig
from gitops_ctl.render.target import destination, name_suffix

_SKIP = ("metadata", "annotations", well_known.SKIP_CHECK)


def predicted(
    snapshot: Snapshot, saved_crds: Mapping[GroupKind, Object], namespace: str = ""
) -> list[Diagnostic]:
    """What the API server would say of the snapshot's objects, beyond the snapshot's own diagnostics."""
    rejected = {key: each.rejected for key, each in snapshot.declared.items() if each.rejected}
    objects = {**snapshot.objects, **rejected}
    only = frozenset([namespace])
    faults = object_faults(
        {key: obj for key, obj in objects.items() if in_scope(key, only)} if namespace else objects,
        version=snapshot.settings.kubernetes_version,
        saved_crds=saved_crds,
        skipped=lambda key: _skipped(snapshot, objects, key),
        may_exist=lambda key: key in snapshot.faulty or snapshot.may_hide(key, None),
    )
    known = {each.position for each in snapshot.diagnostics if each.severity == "error"}
    locator = _Locator(snapshot, objects)
    found: dict[object, Diagnostic] = {}
    for fault in faults:
        diagnostic = locator.diagnostic(fault)
        if not (fault.key in rejected and diagnostic.position in known):
            # One line of a spec can put the same fault into many children.
            subject = fault.key if fault.key in snapshot.declared else None
            found.setdefault((diagnostic.position, fault.problem.message, subject), diagnostic)
    return sorted({*found.values(), *_unknown_skips(snapshot)})


def refused_by_admission(snapshot: Snapshot, namespace: str = "") -> list[Diagnostic]:
    """The Pod Security and quota diagnostics, which a dry run of a workload does not show."""
    return [each for each in predicted(snapshot, {}, namespace) if each.check in ADMISSION_CHECKS]


def _names(obj: Object) -> set[str]:
    value = dig(obj, *_SKIP)
    return {each.strip() for each in value.split(",")} - {""} if isinstance(value, str) else set()


def _skipped(snapshot: Snapshot, objects: Mapping[Key, Object], key: Key) -> Set[str]:
    """A spec's annotation holds for its children."""
    names = _names(objects[key])
    for source in snapshot.produced.get(key, ()):
        if document := snapshot.documents.get(source):
            names |= _names(document.body)
    if (document := snapshot.documents.get(key)) and document.ciphertext:
        names.add("size")  # ciphertext is longer than the values
    return names


def _unknown_skips(snapshot: Snapshot) -> Iterator[Diagnostic]:
    for key, document in snapshot.documents.items():
        if "annotations" in document.body["metadata"]:
            for name in _names(document.body).difference(CHECKS):
                hint = did_you_mean(name, CHECKS) or f"the checks are {', '.join(CHECKS)}"
                problem = Problem(_SKIP, f"there is no check named `{name[:40]}`", hint)
                yield _Locator(snapshot, {}).diagnostic(ObjectFault(key, problem))


class _Locator:
    def __init__(self, snapshot: Snapshot, objects: Mapping[Key, Object]) -> None:
        self._snapshot, self._objects = snapshot, objects

    def diagnostic(self, fault: ObjectFault) -> Diagnostic:
        key, problem, severity, other = fault
        declared = self._snapshot.declared
        message = problem.message
        if other and (second := self._source(other)) != self._source(key):
            message += f"; see {declared[second].origin(())}"
        source, path = (key, problem.path) if key in declared else self._in_spec(key, problem.path)
        declaration = declared[source]
        document = declaration.document
        operations = [
            ((*patch.at, "patch", index), operation)
            for patch in (declaration.patches if document else ())
            for index, operation in enumerate(patch.operations)
        ]
        index, path = traced(path, document.body if document else {}, [each for _, each in operations])
        if index is not None or source != key or (document and document.source):
            message = f"{key}: {message}"  # the line alone does not say which object is meant
        if index is None:
            found = declaration.diagnostic(problem._replace(path=path, message=message))
        else:
            in_settings = problem._replace(path=operations[index][0] + path, message=message)
            found = self._snapshot.settings.diagnostic(in_settings)
        return found._replace(
            severity=severity, blocks_sync=False, app=declaration.app.name, check=problem.check
        )

    def _source(self, key: Key) -> Key:
        return key if key in self._snapshot.declared else self._snapshot.produced[key][0]

    def _in_spec(self, child: Key, path: FieldPath) -> tuple[Key, FieldPath]:
        """The declared spec, and the field in it, that a child's field most likely comes from."""
        obj = self._objects[child]
        wanted, tail = value_at(obj, path), path
        inside: FieldPath = ()
        site = self._snapshot.sites.get(WEBSITE.key(child.namespace, child.name))
        operations = dig(site, "spec", "patches", child.kind.lower()) or ()
        index, rest = traced(path, obj, operations)
        if index is not None:
            wanted, tail, inside = operations[index], ("patches", child.kind.lower(), index), rest
        matches = [
            (_likeness(at, tail), each.key, at)
            for each in self._inputs(child)
            for at in _occurrences(each.body.get("spec"), wanted, ("spec",))
        ]
        if wanted is not None and matches:
            likeness, key, at = max(matches, key=lambda each: each[0])
            if likeness or isinstance(wanted, str | dict):
                return key, at + inside
        return self._source(child), ("spec",)

    def _inputs(self, child: Key) -> Iterator[Document]:
        """The child's spec and, for a bound site, its Release and its Target."""
        documents, source = self._snapshot.documents, self._source(child)
        if (spec := documents.get(source)) is None:
            return
        yield spec
        if release := documents.get(
            RELEASE.key(source.namespace, dig(spec.body, "spec", "releaseRef", "name"))
        ):
            yield release
            suffix = child.name.removeprefix(release.body["spec"]["uniqueName"])
            yield from self._targets.get((source.namespace, child.namespace, suffix), ())

    @cached_property
    def _targets(self) -> dict[tuple[str, str, str], list[Document]]:
        """By their own namespace, their destination and their `nameSuffix`."""
        targets = defaultdict(list)
        for key, each in self._snapshot.documents.items():
            if key.group_kind == TARGET:
                targets[key.namespace, destination(each.body), name_suffix(each.body)].append(each)
        return targets


def _occurrences(value: Any, wanted: Any, path: FieldPath) -> Iterator[FieldPath]:
    if type(value) is type(wanted) and value == wanted:
        yield path
    elif isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _occurrences(inner, wanted, (*path, step))


def _likeness(one: FieldPath, other: FieldPath) -> int:
    """How many steps the paths end alike in. `cpu` is like `requests.cpu`, and `max` like `maxReplicas`."""
    pairs = zip(map(str, reversed(one)), map(str, reversed(other)), strict=False)
    return len(list(takewhile(bool, (b.startswith(a) or b.endswith(f".{a}") for a, b in pairs))))
