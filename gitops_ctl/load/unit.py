"""A unit is a set of objects that are read together: those of one file, or of one build.

What it declares depends only on those objects, its app, the repo's CRDs and teams, and the patches.
"""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gitops_ctl.api.known_kinds import NAMESPACED
from gitops_ctl.config.settings import App, Patch, Settings
from gitops_ctl.load import hooks, sops
from gitops_ctl.load.documents import Invalid
from gitops_ctl.load.helm_chart import HELM_CHART
from gitops_ctl.load.origin import Origin
from gitops_ctl.load.recognition import definition, identify
from gitops_ctl.load.snapshot import Document
from gitops_ctl.model import builtin, well_known
from gitops_ctl.model.diagnostics import Diagnostic, Problem, SpecError
from gitops_ctl.model.identity import GroupKind, Key, Object, digest
from gitops_ctl.model.nested import dig

_SUSPENDED = ("metadata", "annotations", well_known.SUSPENDED)
_ENCRYPT = "encrypt it with SOPS, and change the value if it was ever pushed"

Objects = Sequence[tuple[Origin, Any]]


class PatchIndex:
    def __init__(self, patches: Iterable[Patch]) -> None:
        self._by_name: dict[str | None, list[tuple[int, Patch]]] = defaultdict(list)
        for order, patch in enumerate(patches):
            self._by_name[patch.target.get("name")].append((order, patch))

    def of(self, key: Key) -> tuple[Patch, ...]:
        """The patches for this object, in the order written."""
        if not self._by_name:
            return ()
        candidates = (*self._by_name.get(key.name, ()), *self._by_name.get(None, ()))
        return tuple(patch for _, patch in sorted(candidates) if patch.matches(key))


@dataclass(frozen=True, slots=True)
class DeclareInputs:
    settings: Settings
    patches: PatchIndex
    defined: Mapping[GroupKind, bool]  # by the repo's CRDs: whether each kind is namespaced
    teams: Mapping[str, tuple[str, ...]]  # the namespaces of each `forEachTeam` app
    decrypt: bool


@dataclass(slots=True)
class Declaration:
    key: Key
    app: App
    origin: Origin
    patches: tuple[Patch, ...]
    document: Document | None  # None if it is invalid
    rejected: Object | None = None  # the body of a plain manifest that is invalid before any patch

    def diagnostic(self, problem: Problem) -> Diagnostic:
        return self.origin.diagnostic(problem)._replace(app=self.app.name)


class Unit(ABC):
    """Parsed first and declared later, because a document's key can depend on a CRD in any other unit."""

    is_release = False  # the output of a chart, made for one namespace

    def __init__(self, version: str, app: App, objects: Objects | None, *errors: Diagnostic) -> None:
        self.version, self.app, self.namespace = version, app, app.namespace
        self.declarations: list[Declaration] = []
        self.charts: list[Declaration] = []  # the HelmCharts, which are built and never applied
        self.diagnostics = errors
        self.unreadable = objects is None
        self._has_objects, self._is_provisional = objects is not None, False
        self._parsed = objects
        self._inputs: DeclareInputs | None = None
        self._has_custom_kinds = False
        # A limited app's CRD is refused, so it must not change how other apps' documents are read.
        crds = [(found, obj) for _, obj in objects or () if not app.limited and (found := definition(obj))]
        self.defines = tuple(found for found, _ in crds)
        self.apis = tuple(api for (kind, _), crd in crds for api in served_apis(kind, crd))

    @abstractmethod
    def _objects(self) -> Objects: ...

    @abstractmethod
    def _build(
        self, key: Key, written: Object, patches: Sequence[Patch], origin: Origin, decrypt: bool
    ) -> Document:
        """Raises Invalid, or SpecError if the object cannot be decrypted."""

    @property
    @abstractmethod
    def texts(self) -> Iterable[bytes]:
        """What the objects are written in."""

    @property
    def encrypted(self) -> bool:
        return any(sops.CIPHERTEXT.encode() in text for text in self.texts)

    def order_texts(self) -> Iterable[bytes]:
        """Where to look for waves and hooks that an error may have put out of sight."""
        return self.texts

    def words(self) -> set[str]:
        """All that could be an object's name in the unit's text."""
        return {word for text in self.texts for word in words_of(text)}

    def retry_errors(self) -> None:
        """Has the unit declared again if it has an error that may go away while it stays the same."""
        if self._is_provisional:
            self._inputs = None

    def is_outdated(self, inputs: DeclareInputs) -> bool:
        last, name = self._inputs, self.app.name
        if last is None:
            return self._has_objects
        if (
            (self._has_custom_kinds and last.defined is not inputs.defined)
            or last.teams.get(name) != inputs.teams.get(name)
            or (last.patches is not inputs.patches and self._is_repatched(inputs.patches))
        ):
            return True
        self._inputs = inputs
        return False

    def _is_repatched(self, patches: PatchIndex) -> bool:
        declared = (*self.declarations, *self.charts)
        # As text, because `1 == True`.
        return any(repr(patches.of(each.key)) != repr(each.patches) for each in declared)

    def declare(self, inputs: DeclareInputs) -> None:
        """Builds the declarations. An unchanged Document stays the same object as in the last call."""
        objects = self._parsed if self._parsed is not None else self._objects()
        before = {each.key: each for each in (*self.declarations, *self.charts)}
        self._parsed, self._inputs, self.declarations, self.charts = None, None, [], []
        self.unreadable = self._has_custom_kinds = self._is_provisional = False
        teams = None if self.is_release else inputs.teams.get(self.app.name)
        namespace = self.namespace or (None if teams is None else "default")
        found: list[Diagnostic] = []
        for origin, written in objects:
            if annotation := hooks.hook_annotation(written):
                # Helm itself passes over a chart's unknown hook, and the chart may not be the user's to fix.
                if not self.is_release and (typo := hooks.unknown_event(written, annotation)):
                    self.unreadable = True
                    found.append(origin.diagnostic(typo))
                    continue
                if note := hooks.why_left_out(written, annotation):
                    found.append(origin.diagnostic(note)._replace(severity="note"))
                    continue
                written = hooks.with_fixed_name(written)
            try:
                key = identify(written, inputs.defined, self.app.namespaces, namespace)
            except SpecError as error:
                self.unreadable = self._has_custom_kinds = True
                found.append(origin.diagnostic(error.problem))
                continue
            self._has_custom_kinds |= key.group_kind not in NAMESPACED
            found += (
                origin.diagnostic(each)._replace(severity="warning") for each in self._doubts(key, written)
            )
            is_copied = teams is not None and key.namespace
            for each in [key._replace(namespace=team) for team in teams or ()] if is_copied else (key,):
                new = self._declaration(each, written, origin, inputs, found)
                if (
                    new.document
                    and (old := before.get(each))
                    and old.origin == origin
                    and _same(old, new.document)
                ):
                    new.document = old.document
                is_chart = key.group_kind == HELM_CHART and not self.is_release
                (self.charts if is_chart else self.declarations).append(new)
        self.diagnostics, self._inputs = tuple(dict.fromkeys(found)), inputs

    def _doubts(self, key: Key, written: Object) -> Iterator[Problem]:
        if (
            key.group_kind == builtin.SECRET
            and not self.is_release
            and (field := sops.plain_text_field(written))
        ):
            yield Problem(field, f"{key} is in plain text", _ENCRYPT)
        if dig(written, *_SUSPENDED) is not None:
            yield Problem(_SUSPENDED, "this annotation has no effect in Git", "use `gitops-ctl suspend`")

    def _declaration(
        self, key: Key, written: Object, origin: Origin, inputs: DeclareInputs, found: list[Diagnostic]
    ) -> Declaration:
        declaration = Declaration(key, self.app, origin, inputs.patches.of(key), None)
        try:
            declaration.document = self._build(key, written, declaration.patches, origin, inputs.decrypt)
        except Invalid as error:
            self._is_provisional |= error.in_settings  # its line in gitops.yaml can move
            found += map(
                inputs.settings.diagnostic if error.in_settings else origin.diagnostic, error.problems
            )
            declaration.rejected = error.rejected
        except SpecError as error:
            self.unreadable = self._is_provisional = True
            found.append(self._whole(origin).diagnostic(error.problem))
        return declaration

    def _whole(self, origin: Origin) -> Origin:
        """Where an error is shown that all the objects of the origin's file share."""
        return origin


def words_of(text: bytes) -> list[str]:
    return re.findall(r"\w(?:[-.:\w]*\w)?", text.decode(errors="replace"))


def served_apis(kind: GroupKind, crd: Object) -> Iterator[str]:
    """The CRD's APIs, as Helm lists them."""
    versions = crd["spec"].get("versions")
    for version in versions if isinstance(versions, list) else ():
        if dig(version, "served"):
            yield from (f"{kind.group}/{version.get('name')}{tail}" for tail in ("", f"/{kind.kind}"))


def _same(before: Declaration, new: Document) -> bool:
    old = before.document
    # Digests, because `1 == True`.
    return old is not None and (old.ciphertext, digest(old.body)) == (new.ciphertext, digest(new.body))
