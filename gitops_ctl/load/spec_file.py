"""The units of single files."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from gitops_ctl.api.names import DNS_LABEL
from gitops_ctl.config.settings import App, Patch
from gitops_ctl.git.links import Unreadable
from gitops_ctl.load import sops
from gitops_ctl.load.documents import Invalid, build
from gitops_ctl.load.helm_chart import API_VERSION, HELM_CHART
from gitops_ctl.load.origin import FileOrigin, Origin
from gitops_ctl.load.recognition import flattened
from gitops_ctl.load.snapshot import Document
from gitops_ctl.load.unit import DeclareInputs, Objects, Unit
from gitops_ctl.model.diagnostics import Diagnostic, FieldPath, InvalidRepo, Position, Problem, SpecError
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.yamlio.yaml_file import YamlFile


class SpecFile(Unit):
    """A file of manifests and specs."""

    def __init__(self, path: str, version: str, content: YamlFile | Unreadable, app: App) -> None:
        self.app, self.source = app, content if isinstance(content, YamlFile) else None
        self._plain: dict[FieldPath, Any] | SpecError | None = None
        if isinstance(content, Unreadable):
            super().__init__(
                version, app, None, Diagnostic(Position(path), f"cannot be read: {content.reason}")
            )
            return
        try:
            super().__init__(version, app, self._objects())
        except InvalidRepo as error:
            super().__init__(version, app, None, *error.diagnostics)

    @property
    def texts(self) -> list[bytes]:
        return [self.source.data] if self.source else []

    @property
    def is_plain_data(self) -> bool:
        """Whether it parses, and no document has a field by which it could be a damaged object."""
        if not self._has_objects:
            return False
        fields = {"apiVersion", "kind", "metadata", "spec"}
        return all(isinstance(obj, dict) and fields.isdisjoint(obj) for _, obj in self._objects())

    def holds(self, content: YamlFile | Unreadable) -> bool:
        return self.source is not None and isinstance(content, YamlFile) and self.source.data == content.data

    def declare(self, inputs: DeclareInputs) -> None:
        super().declare(inputs)
        self._plain = None

    def _objects(self) -> Objects:
        assert self.source
        return [(FileOrigin(self.source, within), obj) for within, obj in flattened(self.source.documents())]

    def _build(
        self, key: Key, written: Object, patches: Sequence[Patch], origin: Origin, decrypt: bool
    ) -> Document:
        if self.app.limited and sops.is_encrypted(written) and not any(sops.problems(written)):
            assert self.source
            if problem := sops.refusal(self.source, key.namespace):
                raise Invalid([problem])
        return build(
            key, written, self.app, patches, origin, partial(self._decrypted, origin) if decrypt else None
        )

    def _whole(self, origin: Origin) -> Origin:
        assert self.source
        return FileOrigin(self.source)

    def _decrypted(self, origin: Origin) -> Object:
        """Runs sops once for all the documents of the file."""
        assert isinstance(origin, FileOrigin)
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


class ChartAtAppPath(SpecFile):
    """The Chart.yaml at an app's own path, which stands for a HelmChart with the app's name."""

    def _objects(self) -> Objects:
        assert self.source
        if not self.app.namespace and self.app.for_each_team is None:
            hint = "give its entry under `specs` a `namespace`"
            raise InvalidRepo([Diagnostic(Position(self.source.path), "this chart has no namespace", hint)])
        self.source.documents()
        name = self.app.name.removesuffix("/Chart.yaml").rpartition("/")[2]
        if not DNS_LABEL.fullmatch(name):
            message, hint = f"`{name}` cannot name a release", "give its entry under `specs` a `name`"
            raise InvalidRepo([Diagnostic(Position(self.source.path), message, hint)])
        chart = {"apiVersion": API_VERSION, "kind": HELM_CHART.kind, "metadata": {"name": name}}
        return [(FileOrigin(self.source), {**chart, "spec": {"chart": "."}})]
