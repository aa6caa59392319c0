"""What one file declares. It depends only on its bytes, its entry, the repo's CRDs and the patches."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from gitops_ctl.api.known_kinds import NAMESPACED
from gitops_ctl.config.settings import App, Patch, Settings
from gitops_ctl.git.links import Unreadable
from gitops_ctl.load import sops
from gitops_ctl.load.documents import Invalid, Origin, build
from gitops_ctl.load.recognition import definition, flattened, identify
from gitops_ctl.load.snapshot import Document
from gitops_ctl.model import builtin, well_known
from gitops_ctl.model.diagnostics import Diagnostic, FieldPath, InvalidRepo, Position, Problem, SpecError
from gitops_ctl.model.identity import GroupKind, Key, Object, digest
from gitops_ctl.model.nested import dig
from gitops_ctl.yamlio.yaml_file import YamlFile

_SUSPENDED = ("metadata", "annotations", well_known.SUSPENDED)
_ENCRYPT = "encrypt it with SOPS, and change the value if it was ever pushed"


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
    decrypt: bool


@dataclass(slots=True)
class Declaration:
    key: Key
    app: App
    origin: Origin
    patches: tuple[Patch, ...]
    document: Document | None  # None if it is invalid

    def diagnostic(self, problem: Problem) -> Diagnostic:
        return self.origin.source.diagnostic(problem, self.origin.within)._replace(app=self.app.name)


class SpecFile:
    """Parsed first and declared later, because a document's key can depend on a CRD in any other file."""

    def __init__(self, path: str, version: str, content: YamlFile | Unreadable, app: App) -> None:
        self.version, self.app, self.scope = version, app, app.namespaces
        self.source = content if isinstance(content, YamlFile) else None
        self.declarations: list[Declaration] = []
        self.diagnostics: tuple[Diagnostic, ...] = ()
        self.custom = False  # what it declares depends on the repo's CRDs
        self.provisional = False  # it has an error that can go away while the file stays the same
        self._plain: dict[FieldPath, Any] | SpecError | None = None
        self._parsed: list[tuple[FieldPath, Any]] | None = None
        if isinstance(content, Unreadable):
            self.diagnostics = (Diagnostic(Position(path), f"cannot be read: {content.reason}"),)
        else:
            try:
                self._parsed = list(flattened(content.documents()))
            except InvalidRepo as error:
                self.diagnostics = tuple(error.diagnostics)
        self.unreadable = self._parsed is None
        # A limited app's CRD is refused, so it must not change how other apps' documents are read.
        objects = self._parsed if self._parsed and self.scope is None else ()
        self.defines = tuple(found for _, obj in objects if (found := definition(obj)))

    def declare(self, inputs: DeclareInputs) -> None:
        """Builds the declarations. An unchanged Document stays the same object as in the last call."""
        assert self.source
        objects = self._parsed if self._parsed is not None else list(flattened(self.source.documents()))
        before = {each.origin.within: each.document for each in self.declarations}
        self._parsed, self.declarations = None, []
        self.unreadable = self.provisional = self.custom = False
        found: list[Diagnostic] = []
        for within, written in objects:
            origin = Origin(self.source, within)
            try:
                key = identify(written, inputs.defined, self.scope, self.app.namespace or None)
            except SpecError as error:
                self.unreadable = self.custom = True
                found.append(self.source.diagnostic(error.problem, within))
                continue
            self.custom |= key.group_kind not in NAMESPACED
            patches = inputs.patches.of(key)
            document = self._document(key, written, patches, origin, inputs, found)
            if document and (old := before.get(within)) and _same(old, document):
                document = old
            self.declarations.append(Declaration(key, self.app, origin, patches, document))
        self.diagnostics, self._plain = tuple(dict.fromkeys(found)), None

    @property
    def pending(self) -> bool:
        return self._parsed is not None or self.provisional

    @property
    def encrypted(self) -> bool:
        return self.source is not None and sops.CIPHERTEXT.encode() in self.source.data

    def words(self) -> list[str]:
        """All that could be an object's name in the file's text."""
        return (
            re.findall(r"\w(?:[-.:\w]*\w)?", self.source.data.decode(errors="replace")) if self.source else []
        )

    def holds(self, content: YamlFile | Unreadable) -> bool:
        return self.source is not None and isinstance(content, YamlFile) and self.source.data == content.data

    def repatched(self, patches: PatchIndex) -> bool:
        # As text, because `1 == True`.
        return any(repr(patches.of(each.key)) != repr(each.patches) for each in self.declarations)

    def _document(
        self,
        key: Key,
        written: Object,
        patches: tuple[Patch, ...],
        origin: Origin,
        inputs: DeclareInputs,
        found: list[Diagnostic],
    ) -> Document | None:
        source, within = origin.source, origin.within
        if key.group_kind == builtin.SECRET and (field := sops.plain_text_field(written)):
            found.append(
                source.diagnostic(Problem(field, f"{key} is in plain text", _ENCRYPT), within, "warning")
            )
        if dig(written, *_SUSPENDED) is not None:
            problem = Problem(_SUSPENDED, "this annotation has no effect in Git", "use `gitops-ctl suspend`")
            found.append(source.diagnostic(problem, within, "warning"))
        decrypt = partial(self._decrypted, origin) if inputs.decrypt else None
        try:
            return build(key, written, self.app, patches, origin, decrypt)
        except Invalid as error:
            self.provisional |= error.in_settings  # its line in gitops.yaml can move
            locate = (
                inputs.settings.diagnostic if error.in_settings else partial(source.diagnostic, within=within)
            )
            found.extend(map(locate, error.problems))
        except SpecError as error:
            self.unreadable = self.provisional = True
            found.append(source.diagnostic(error.problem))
        return None

    def _decrypted(self, origin: Origin) -> Object:
        """Runs sops once for all the documents of the file."""
        if self._plain is None:
            try:
                self._plain = dict(flattened(sops.decrypted(origin.source)))
            except SpecError as error:
                self._plain = error
        if isinstance(self._plain, SpecError):
            raise self._plain
        if not isinstance(plain := self._plain.get(origin.within), dict):
            raise SpecError(
                Problem((), "cannot decrypt: sops gave other documents", "encrypt the file again")
            )
        return plain


def _same(old: Document, new: Document) -> bool:
    # Digests, because `1 == True`.
    return (old.key, old.ciphertext, digest(old.body)) == (new.key, new.ciphertext, digest(new.body))
