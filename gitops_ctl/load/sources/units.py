"""The units of builds: what kustomize or helm printed, as documents like any other."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gitops_ctl.config.settings import App, Patch
from gitops_ctl.load import sops
from gitops_ctl.load.documents import Invalid, build
from gitops_ctl.load.helm_chart import HELM_CHART, random_values_key
from gitops_ctl.load.origin import FileOrigin, Origin
from gitops_ctl.load.recognition import flattened
from gitops_ctl.load.snapshot import BUILDING, Document
from gitops_ctl.load.sources import probe
from gitops_ctl.load.sources.build import BuildError, Built, File, Output, StillRunning
from gitops_ctl.load.sources.chart_traits import Traits
from gitops_ctl.load.sources.values import leaves
from gitops_ctl.load.unit import DeclareInputs, Objects, Unit
from gitops_ctl.model.diagnostics import Diagnostic, FieldPath, InvalidRepo, Position, Problem, SpecError
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.model.nested import dig
from gitops_ctl.model.redaction import secret_values
from gitops_ctl.yamlio.yaml_file import YamlFile

_DATA = ("data", "stringData")
_CIPHERTEXT_APPLIED = "this value would be applied as SOPS ciphertext"


def _ciphertext_in(written: Object) -> Iterator[tuple[FieldPath, Any]]:
    """The values that hold SOPS ciphertext, as it is or in base64."""
    for at, value in leaves(sops.without_metadata(written)):
        if sops.CIPHERTEXT in f"{value}{probe.decoded(''.join(str(value).split()))}":
            yield at, value


@dataclass(slots=True, eq=False)
class BuiltOrigin:
    built: Built
    home: Origin  # the HelmChart or the kustomization
    text: YamlFile | None = None  # the manifest that kustomize read
    template: Callable[[str], Position | None] | None = None  # finds a chart's template in the repo

    @property
    def file(self) -> str:
        return self.text.path if self.text else self.home.file

    def __call__(self, path: FieldPath) -> Position:
        if manifest := self._manifest():
            return manifest(path)
        return (self.template and self.template(self.built.written_in)) or self.home(())

    def diagnostic(self, problem: Problem) -> Diagnostic:
        """Names the object, as its text alone may not show which one is meant, or what is wrong with it."""
        kind, name = self.built.kind, self.built.name
        subject = "" if name in problem.message else f"{kind}/{name}, "
        by = f"from {self.built.written_in}" if self.template else f"as built by {self.home.file}"
        if subject or not (self.template and self.template(self.built.written_in)):
            problem = problem._replace(message=f"{problem.message} [{subject}{by}]")
        if manifest := self._manifest():
            return manifest.diagnostic(problem)
        return Diagnostic(self(()), problem.message, problem.hint)

    def _manifest(self) -> FileOrigin | None:
        """The document of the same kind, and with the longest name that the built one holds."""
        kind, name = self.built.kind, self.built.name
        with suppress(InvalidRepo):
            found = [
                (written in name, len(written), within)
                for within, obj in flattened(self.text.documents() if self.text else [])
                if dig(obj, "kind") == kind and (written := str(dig(obj, "metadata", "name")))
            ]
            if found and self.text:
                return FileOrigin(self.text, max(found)[2])
        return None


def _diagnostic(error: BuildError, home: Origin) -> Diagnostic:
    if isinstance(error.at, Position):
        found = Diagnostic(error.at, error.message, error.hint)
    else:
        found = home.diagnostic(Problem(error.at, error.message, error.hint))
    return found._replace(severity="warning", check=BUILDING) if isinstance(error, StillRunning) else found


class _BuiltUnit(Unit):
    def __init__(
        self, version: str, app: App, home: Origin, source: str, origins: list[BuiltOrigin] | BuildError
    ) -> None:
        self._home, self._source = home, source
        self._origins = origins if isinstance(origins, list) else []
        if isinstance(origins, list):
            super().__init__(version, app, self._objects())
        else:
            super().__init__(version, app, None, _diagnostic(origins, home))

    def order_texts(self) -> Iterable[bytes]:
        """A build that fails yields nothing that could run ahead of its hooks."""
        return (repr(dig(each.built.obj, "metadata", "annotations")).encode() for each in self._origins)

    def _objects(self) -> Objects:
        return [(origin, origin.built.obj) for origin in self._origins]


class KustomizationUnit(_BuiltUnit):
    def __init__(
        self, version: str, app: App, home: FileOrigin, read: Mapping[str, File], output: Output | BuildError
    ) -> None:
        self._read = read
        self._has_ciphertext = self.encrypted
        self._plain: dict[str, dict[str, Any] | SpecError] = {}
        origins: list[BuiltOrigin] | BuildError
        if isinstance(output, Output):
            used = {each.written_in for each in output.objects} & read.keys()
            texts = {path: YamlFile(path, read[path].data) for path in used}
            origins = [BuiltOrigin(each, home, texts.get(each.written_in)) for each in output.objects]
        else:
            origins = output
        super().__init__(version, app, home, home.file.rpartition("/")[0] or ".", origins)

    @property
    def texts(self) -> Iterable[bytes]:
        return (file.data for file in self._read.values())

    def declare(self, inputs: DeclareInputs) -> None:
        super().declare(inputs)
        self._plain = {}

    def _build(
        self, key: Key, written: Object, patches: Sequence[Patch], origin: Origin, decrypt: bool
    ) -> Document:
        files = self._encrypted_files(key, written) if self._has_ciphertext else {}
        reveal = partial(self._decrypted, sops.without_metadata(written), files) if decrypt else None
        document = build(key, written, self.app, patches, origin, reveal)
        return replace(document, source=self._source, file=self._home.file)

    def _encrypted_files(self, key: Key, written: Object) -> dict[str, YamlFile]:
        """The file of each encrypted value. kustomize hands ciphertext on as it is. Raises Invalid."""
        files = {}
        for at, value in _ciphertext_in(written):
            path = next((path for path, file in self._read.items() if str(value).encode() in file.data), None)
            if not (
                path and sops.is_encrypted(written) and at[0] in _DATA and value.startswith(sops.CIPHERTEXT)
            ):
                hint = "list an encrypted Secret under `resources`; generators get only ciphertext"
                raise Invalid([Problem(at, _CIPHERTEXT_APPLIED, hint)])
            files[value] = source = YamlFile(path, self._read[path].data)
            if self.app.limited and (problem := sops.refusal(source, key.namespace)):
                raise Invalid([problem._replace(path=(), message=f"{path}: {problem.message}")])
        return files

    def _decrypted(self, written: Object, files: Mapping[str, YamlFile]) -> Object:
        def plain(value: Any) -> Any:
            if not isinstance(value, str) or value not in files:
                return value
            path = files[value].path
            if path not in self._plain:
                try:
                    self._plain[path] = _plain_by_ciphertext(files[value])
                except SpecError as error:
                    self._plain[path] = error
            if isinstance(values := self._plain[path], SpecError):
                raise values
            if value not in values:
                raise SpecError(Problem((), f"cannot decrypt: {path} is not a SOPS file of Secrets"))
            return values[value]

        return {
            field: {k: plain(v) for k, v in written[field].items()} for field in _DATA if written.get(field)
        }


def _plain_by_ciphertext(source: YamlFile) -> dict[str, Any]:
    """Raises SpecError."""
    try:
        documents = source.documents()
    except InvalidRepo as error:
        raise SpecError(Problem((), f"cannot decrypt: {error}")) from None
    for document in filter(None, documents):
        if not isinstance(document, dict) or not sops.is_encrypted(document):
            return {}
        for problem in sops.key_problems(document):
            raise SpecError(Problem((), f"{source.path}: {problem.message}", problem.hint))
    plain = dict(leaves(sops.decrypted(source)))
    return {value: plain[at] for at, value in leaves(documents) if at in plain and isinstance(value, str)}


class ReleaseUnit(_BuiltUnit):
    is_release = True

    def __init__(
        self,
        version: str,
        app: App,
        home: Origin,
        key: Key,
        texts: Sequence[bytes],
        template: Callable[[str], Position | None],
        traits: Traits,
        output: Output | BuildError,
    ) -> None:
        self._texts, self._traits = texts, traits
        self._placeholders = frozenset(output.placeholders if isinstance(output, Output) else ())
        origins: list[BuiltOrigin] | BuildError
        if isinstance(output, Output):
            objects = [*output.objects, *([_random_values_secret(key)] if output.has_random_values else [])]
            origins = [BuiltOrigin(each, home, template=template) for each in objects]
        else:
            origins = output
        super().__init__(version, app, home, str(key), origins)
        self.namespace = key.namespace
        self._store = (
            random_values_key(key) if isinstance(output, Output) and output.has_random_values else None
        )

    @property
    def texts(self) -> Iterable[bytes]:
        return self._texts

    def _build(
        self, key: Key, written: Object, patches: Sequence[Patch], origin: Origin, decrypt: bool
    ) -> Document:
        assert isinstance(origin, BuiltOrigin)
        if key.group_kind == HELM_CHART:
            raise Invalid(
                [Problem(("kind",), "a chart cannot make a HelmChart", "use the chart's `dependencies`")]
            )
        if "sops" in written:
            hint = "put the Secret beside the HelmChart, or its values in an encrypted values file"
            raise Invalid([Problem(("sops",), "a chart's templates cannot be encrypted", hint)])
        for at, _ in _ciphertext_in(written) if self._traits.has_ciphertext else ():
            hint = "only a file under a HelmChart's `valuesFiles` is decrypted"
            raise Invalid([Problem(at, _CIPHERTEXT_APPLIED, hint)])

        def document_of(obj: Object) -> Document:
            return build(key, obj, self.app, patches, origin, None)

        built = origin.built
        document = replace(
            document_of(written),
            source=self._source,
            file=self._home.file,
            asks_for_version=self._traits.asks_for_version,
        )
        if self._placeholders:
            texts = probe.usable_texts(document.body)
            at = next((at for at, text in texts if text in self._placeholders), ())
            document = replace(document, placeholder_at=at)
        if built.decrypted:
            body = document_of(built.decrypted).body
            secrets = tuple(secret_values(body))
            document = replace(document, body=body, ciphertext=digest(document.body), secrets=secrets)
        if decrypt and self._store and (built.fresh or key == self._store):
            fresh = document_of(built.fresh).body if built.fresh else document.body
            document = replace(document, fresh=fresh, random_values_in=self._store)
        if key == self._store:  # written before the chart's first hook, so outside the chart's order
            document = replace(document, source=str(key))
        return document


def _random_values_secret(release: Key) -> Built:
    metadata = {"name": random_values_key(release).name}
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata,
        "stringData": {"values": probe.RANDOM},
    }
    return Built(secret, "gitops-ctl")
