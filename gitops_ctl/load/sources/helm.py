"""Rendering a HelmChart with `helm template`."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import msgspec

from gitops_ctl.check.schemas import api_versions
from gitops_ctl.load.hooks import is_left_out
from gitops_ctl.load.recognition import flattened
from gitops_ctl.load.sources import archives, probe
from gitops_ctl.load.sources.build import Build, BuildError, Built, File, Output, digest_of
from gitops_ctl.load.sources.chart_traits import Traits, traits_of
from gitops_ctl.load.sources.encrypted_values import check_placeholders, with_decrypted
from gitops_ctl.load.sources.operations import for_both_operations
from gitops_ctl.load.sources.values import ValuesFile, each_text, leaves, merged
from gitops_ctl.model.diagnostics import Position
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.yamlio.reader import ParseError, normalised, parse
from gitops_ctl.yamlio.writer import encoded

FOLDER, ARCHIVE = "chart", "chart.tgz"  # what a chart is called in the copy that helm reads
_built_in_apis = cache(api_versions)
_SOURCE = re.compile(rb"^---\n# Source: (.*)\n", re.MULTILINE)
_TEMPLATE_IN_ERROR = re.compile(r"[-\w.]+/((?:charts|templates)/[-\w./]+\w)(?::(\d+))?")


@dataclass(frozen=True)
class Release:
    key: Key
    chart: dict[str, File]  # the copy: the files under FOLDER, or else ARCHIVE alone
    folder: str | None  # of a chart that is unpacked in the repo
    values_files: Sequence[ValuesFile]
    inline_values: Object
    values: bytes  # all of them as JSON, with placeholders for the encrypted ones
    traits: Traits

    @classmethod
    def of(
        cls, key: Key, chart: dict[str, File], folder: str | None, files: Sequence[ValuesFile], inline: Object
    ) -> Self:
        layers = [document for each in files for document in each.documents]
        values = msgspec.json.encode(merged([*layers, inline]), order="sorted")
        # Values can hold templates too. Their quotes are escaped in JSON.
        traits = traits_of({**chart, "values": File.of(values.replace(b'\\"', b'"'))})
        return cls(key, chart, folder, files, inline, values, traits)

    @property
    def is_encrypted(self) -> bool:
        return any(each.is_encrypted for each in self.values_files)

    def plan(self, kubernetes: str, custom: Collection[str]) -> Build:
        """Passes only the custom APIs that the chart mentions, so that another CRD does not rebuild it."""
        traits = self.traits
        mentioned = (api for api in custom if api.partition("/")[0] in traits.mentioned_groups)
        apis = sorted({*_built_in_apis(kubernetes), *mentioned}) if traits.asks_for_apis else []
        args = [
            *("template", self.key.name, f"./{ARCHIVE if ARCHIVE in self.chart else FOLDER}"),
            *(f"--namespace={self.key.namespace}", f"--kube-version={kubernetes}.0"),
            *("--include-crds", "--values=-"),
            *([f"--api-versions={','.join(apis)}"] if apis else []),
            *(["--skip-schema-validation"] if traits.has_remote_schema else []),
        ]
        renderer = _Renderer(self, args)
        inputs = digest([args, digest_of(self.chart), self.values.decode(), self.is_encrypted])
        return Build("helm", inputs, renderer.public, renderer.reveal, traits.makes_certificates)


@dataclass(frozen=True)
class _Renderer:
    release: Release
    args: list[str]

    def public(self) -> Output:
        renderer = self
        if self.release.is_encrypted:  # a placeholder need not fit the schema of the values
            renderer = replace(self, args=[*self.args, "--skip-schema-validation"])
        objects = renderer._rendered(msgspec.json.decode(self.release.values))
        if self.release.is_encrypted:
            check_placeholders(objects)
        random = [each for each in objects if each.fresh and not is_left_out(each.obj)]
        return Output(
            objects, bool(random), sorted({text for each in random for text in _placeholders(each)})
        )

    def reveal(self, output: Output) -> Callable[[], Output] | None:
        if self.release.is_encrypted:
            return lambda: self._decrypted(output)
        is_from_cache = output.has_random_values and not any(each.fresh for each in output.objects)
        return self.public if is_from_cache else None

    def _decrypted(self, public: Output) -> Output:
        layers = [document for each in self.release.values_files for document in each.decrypted()]
        try:
            secret = self._rendered(merged([*layers, self.release.inline_values]))
        except BuildError as error:
            hint = "its message is left out, as it can quote them; run `helm template` to see it"
            raise BuildError("helm failed with the decrypted values", hint, error.at) from None
        return Output(with_decrypted(public.objects, secret), public.has_random_values, public.placeholders)

    def _rendered(self, values: Object) -> list[Built]:
        install, traits = self._masked(values), self.release.traits
        if traits.asks_for_operation and traits.has_jobs:
            with suppress(BuildError):
                return for_both_operations(install, self._as_upgrade(values))
        return install

    def _as_upgrade(self, values: Object) -> list[Built]:
        args = [*self.args, "--is-upgrade"]
        with suppress(BuildError):  # many charts refuse an upgrade unless `lookup` finds their passwords
            return _Renderer(self.release, args)._masked(values)
        lenient = replace(self.release, chart=_with_texts(self.release.chart, probe.without_refusals))
        return _Renderer(lenient, args)._masked(values)

    def _masked(self, values: Object) -> list[Built]:
        """The objects with placeholders for their random values."""
        chart, request = self.release.chart, encoded([values])
        printed = self._template(chart, request)
        real = self._objects(printed)
        if not self.release.traits.may_be_random:
            return real
        probing = _with_texts(chart, probe.with_stand_ins)
        try:
            probed = self._objects(self._template(probing, encoded([_edited(values)])))
        except BuildError:
            probed = []
        if [each.kind for each in probed] != [each.kind for each in real]:
            if self._template(chart, request) == printed:
                return real
            hint = "set them in its values, in a SOPS file"
            raise BuildError("the chart makes random values that cannot be told from the rest", hint)
        # A random name has to be fixed, also where another object refers to it.
        names = {
            old: new
            for one, other in zip(real, probed, strict=True)
            if (old := one.name) and (new := other.name) != old
        }
        objects = []
        for one, other in zip(real, probed, strict=True):
            fresh = _renamed(one.obj, names) if names else one.obj
            obj = probe.masked(fresh, other.obj)
            objects.append(Built(obj, one.written_in, fresh=None if obj is fresh else fresh))
        return objects

    def _template(self, chart: dict[str, File], values: bytes) -> bytes:
        from gitops_ctl.load.sources import programs

        with programs.copy_of(chart) as folder:
            try:
                return programs.run_offline("helm", self.args, folder, values)
            except programs.ProgramFailed as error:
                at = self._position(error.message)
                raise BuildError(f"helm template failed: {error.message}", at=at) from None

    def _objects(self, printed: bytes) -> list[Built]:
        parts = _SOURCE.split(printed)
        objects: list[Built] = []
        for name, text in zip([b"", *parts[1::2]], parts[::2], strict=True):
            template = name.decode(errors="replace")
            try:
                documents = parse(normalised(text), duplicates=True)
            except ParseError as error:
                message = f"{template} prints what cannot be read: {error.message}"
                raise BuildError(message, error.hint, self._position(template)) from None
            objects += (Built(obj, template) for _, obj in flattened(documents) if obj != {})
        return objects

    def _position(self, said: str) -> Position | tuple[()]:
        return template_position(self.release, said) or ()


def template_position(release: Release, said: str) -> Position | None:
    """The first template of the repo's that helm names in this text."""
    for path, line in _TEMPLATE_IN_ERROR.findall(said):
        if release.folder and f"{FOLDER}/{path}" in release.chart:
            return Position(f"{release.folder}/{path}".removeprefix("./"), int(line or 1))
    return None


def _with_texts(chart: dict[str, File], edit: Callable[[bytes], bytes]) -> dict[str, File]:
    return {path: File("", archives.edited(path, file.data, edit)) for path, file in chart.items()}


def _placeholders(built: Built) -> Iterator[str]:
    fresh = dict(leaves(built.fresh))
    return (text for at, text in probe.usable_texts(built.obj) if fresh.get(at) != text)


def _edited(values: Object) -> Any:
    return each_text(values, lambda text: probe.with_stand_ins(text.encode()).decode())


def _renamed(obj: Object, names: dict[str, str]) -> Any:
    pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    return each_text(obj, lambda text: pattern.sub(lambda found: names[found[0]], text))
