"""Building a kustomization.

Every path and URL in it is resolved here first, so that kustomize runs offline on a copy that holds only
what the app may read, and so that the copy's digest says when to build again.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from gitops_ctl.config.paths import is_within
from gitops_ctl.config.settings import App
from gitops_ctl.load.listing import KUSTOMIZATION_NAMES, is_spec
from gitops_ctl.load.recognition import flattened
from gitops_ctl.load.sources.addresses import git_address, is_remote
from gitops_ctl.load.sources.build import Build, BuildError, Built, File, Output, digest_of
from gitops_ctl.load.sources.files import Files, folder_of, joined
from gitops_ctl.load.sources.remotes import Remotes
from gitops_ctl.model.diagnostics import FieldPath, InvalidRepo, Position
from gitops_ctl.model.identity import Object, digest
from gitops_ctl.model.metadata import with_metadata
from gitops_ctl.model.nested import dig
from gitops_ctl.yamlio.reader import ParseError, normalised, parse
from gitops_ctl.yamlio.yaml_file import YamlFile

REPO = "repo"  # the copy's folder for the repo's own files
_ORIGIN = "config.kubernetes.io/origin"
_MOST_FOLDERS, _DEEPEST = 1000, 32
# Field names are in lower case here, as kustomize reads them in any case.
_BASES = {"resources", "bases", "components"}
_PLUGINS = {"generators", "transformers", "validators"}
_FILES = {"path", "paths", "files", "env", "envs", "crds", "configurations", "targetfilepath"}
_FILES_OR_TEXT = {"patchesstrategicmerge"}
_HOLDERS = {"patches", "patchesjson6902", "replacements", "openapi", "configmapgenerator", "secretgenerator"}


class Parsed(NamedTuple):
    source: YamlFile
    fields: Object


@lru_cache(maxsize=4096)
def parsed(path: str, file: File) -> Parsed:
    source = YamlFile(path, file.data)
    try:
        documents = [each for each in source.documents() if each is not None]
    except InvalidRepo as error:
        raise BuildError.of(error.diagnostics[0]) from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise BuildError(
            "a kustomization must be one mapping", "for none, write `resources: []`", Position(path)
        )
    return Parsed(source, documents[0])


def kustomization_in(files: Files, folder: str) -> str | None:
    paths = [joined(folder, name) for name in KUSTOMIZATION_NAMES]
    return next((path for path in paths if files.is_file(path)), None)


class _Folder(NamedTuple):
    """A kustomization's folder, in the repo or in a remote one."""

    files: Files
    path: str
    prefix: str = REPO

    def in_copy(self, path: str) -> str:
        return posixpath.normpath(f"{self.prefix}/{path}")


class Kustomization:
    """Gathers the copy for one kustomization and all that it includes."""

    def __init__(self, path: str, app: App, files: Files, remotes: Remotes | None) -> None:
        """Without `remotes`, the plan only shows which of the repo's folders are included."""
        self.path, self.app = path, app
        self.copy: dict[str, File] = {}
        self.includes: set[str] = set()  # the repo's folders, also if `plan` fails halfway
        self.found: set[str] = set()  # those of them that exist, and the files
        self.read: dict[str, File] = {}  # the repo's files, as they are there
        self._root, self._remotes = _Folder(files, folder_of(path)), remotes
        self._visited: set[str] = set()
        self._depth = 0
        self._keeps_origins = False
        self._copied_from: dict[str, str] = {}

    def plan(self) -> Build:
        """Raises BuildError."""
        self._visit(self._root, self.path)
        return Build("kustomize", digest([self.path, digest_of(self.copy)]), self._run)

    def _file(self, folder: _Folder, path: str) -> File:
        file = folder.files.file(path, self.app)
        if folder.prefix == REPO:
            self.read[path] = file
            self.found |= {path, folder_of(path)}
        return file

    def _visit(self, folder: _Folder, path: str, configures: _Folder | None = None) -> None:
        """With `configures`, the folder's resources are that kustomization's generators or transformers."""
        if (in_copy := folder.in_copy(path)) in self._visited:
            return
        self._visited.add(in_copy)
        if len(self._visited) > _MOST_FOLDERS:
            raise BuildError(f"this includes more than the limit of {_MOST_FOLDERS:,} kustomizations")
        source, written = parsed(path, self._file(folder, path))

        def resolved(field: str, at: FieldPath, reference: str) -> str:
            if self._remotes is None and is_remote(
                reference.partition("=")[2] if _is_named(field, reference) else reference
            ):
                return reference
            try:
                if field in _BASES:
                    return self._base(folder, reference, configures)
                if field in _PLUGINS:
                    return self._plugin(folder, reference)
                if field in _FILES_OR_TEXT and _inline(reference):
                    return reference
                name, equals, reference = (
                    reference.partition("=") if _is_named(field, reference) else ("", "", reference)
                )
                return name + equals + self._input(folder, reference)
            except BuildError as error:
                if folder.prefix != REPO or isinstance(error.at, Position):
                    raise
                raise error.placed(source.position((0, *at))) from None

        fields = _mapped(written, (), resolved)
        for name in written:
            if name.casefold().startswith("helmchart") and written[name]:
                at = source.position((0, name)) if folder.prefix == REPO else ()
                hint = "list a HelmChart document under `resources` instead"
                raise BuildError(f"`{name}` is not built", hint, at)
        if (
            path == self.path
            and folder.prefix == REPO
            and isinstance(asked := fields.get("buildMetadata") or [], list)
        ):
            self._keeps_origins = "originAnnotations" in asked
            fields["buildMetadata"] = asked if self._keeps_origins else [*asked, "originAnnotations"]
        self.copy[in_copy] = File.of(msgspec.json.encode(fields))

    def _base(self, folder: _Folder, reference: str, configures: _Folder | None) -> str:
        if is_remote(reference):
            base = self._remote_base(reference)
        else:
            path = joined(folder.path, reference)
            base = None if folder.files.is_file(path) else folder._replace(path=path)
        if base is None:
            local = self._input(folder, reference)
            if configures:
                self._plugin_inputs(configures, self.copy[folder.in_copy(joined(folder.path, local))].data)
            return local
        if base.prefix == REPO:
            self.includes.add(base.path)
        if not (path := kustomization_in(base.files, base.path) or ""):
            what = "kustomization in" if base.files.listing(base.path) else "file or folder at"
            raise BuildError(f"found no {what} `{reference}`", "check the path, and that it is committed")
        self._depth += 1
        if self._depth > _DEEPEST:
            raise BuildError(f"kustomizations include each other past the limit of {_DEEPEST} levels")
        self._visit(base, path, configures)
        self._depth -= 1
        return posixpath.relpath(f"/{base.in_copy(base.path)}", f"/{folder.in_copy(folder.path)}")

    def _remote_base(self, reference: str) -> _Folder | None:
        """None for the URL of a file."""
        assert self._remotes
        address, is_http = git_address(reference), reference.startswith(("http://", "https://"))
        if address is None or (is_http and is_spec(reference.partition("?")[0])):
            return None
        may_be_file = is_http and not re.search(r"\.git\b|[^:]//|_git/|[?&](ref|version)=", reference)
        if may_be_file and reference in self._remotes.pins:
            return None
        try:
            files = self._remotes.git(address, self.app)
        except BuildError:
            if may_be_file:
                with suppress(BuildError):
                    self._remotes.file(reference, self.app)
                    return None
            raise
        return _Folder(files, joined(".", address.folder), f"remote/{digest(str(address))}")

    def _input(self, folder: _Folder, reference: str) -> str:
        """Copies one file. One from a URL or another folder goes inside this one, as kustomize demands."""
        if is_remote(reference):
            assert self._remotes
            path, file = "", self._remotes.file(reference, self.app)
        else:
            path = joined(folder.path, reference)
            file = self._file(folder, path)
        if path and is_within(path, folder.path):
            local = posixpath.relpath(f"/{path}", f"/{folder.path}")
        else:
            name = re.sub(r"[^-.\w]|^\.*$", "_", reference.rpartition("/")[2])[:200]
            local = f".included/{digest(reference)[:12]}/{name}"
        in_copy = folder.in_copy(f"{folder.path}/{local}")
        self.copy[in_copy] = file
        self._copied_from[in_copy] = path if folder.prefix == REPO else ""
        return f"./{local}" if is_remote(local) else local

    def _plugin(self, folder: _Folder, reference: str) -> str:
        """A built-in generator or transformer, whose configuration can name more files."""
        if _inline(reference):
            self._plugin_inputs(folder, reference.encode())
            return reference
        is_file = not is_remote(reference) and folder.files.is_file(joined(folder.path, reference))
        if self.app.limited and not is_file:
            # Such a folder can patch a URL into the configuration, where it could not be checked.
            raise BuildError("a limited app's generators and transformers must be files of the repo")
        return self._base(folder, reference, folder)

    def _plugin_inputs(self, folder: _Folder, configuration: bytes) -> None:
        try:
            documents = parse(normalised(configuration))
        except ParseError as error:
            raise BuildError(f"this configuration does not parse: {error.message}", error.hint) from None
        for reference in _file_fields(documents):
            if is_remote(reference):
                raise BuildError("a generator or transformer cannot read a URL", "save the file in the repo")
            with suppress(
                BuildError
            ):  # `path` can also be the path of a field; kustomize reports a missing file
                self._input(folder, reference)

    def _run(self) -> Output:
        from gitops_ctl.load.sources import programs

        root = self._root.in_copy(self._root.path)
        with programs.copy_of(self.copy) as folder:
            try:
                printed = programs.run_offline("kustomize", ["build", f"./{root}"], folder)
            except programs.ProgramFailed as error:
                raise self._explained(error.message) from None
        try:
            return Output([self._built(obj, root) for _, obj in flattened(parse(normalised(printed)))])
        except ParseError as error:
            raise BuildError(f"kustomize printed what cannot be read: {error.message}", error.hint) from None

    def _built(self, obj: Object, root: str) -> Built:
        annotations = obj["metadata"].get("annotations") or {}
        found = re.search(r"^(?:path|configuredIn): (.+)", str(annotations.get(_ORIGIN)), re.MULTILINE)
        if not self._keeps_origins:
            obj = with_metadata(obj, annotations={k: v for k, v in annotations.items() if k != _ORIGIN})
            if not obj["metadata"]["annotations"]:
                del obj["metadata"]["annotations"]
        in_copy = posixpath.normpath(f"{root}/{found[1]}") if found else ""
        return Built(obj, self._copied_from.get(in_copy, ""))

    def _explained(self, said: str) -> BuildError:
        """Points at the file that kustomize names last, which is the innermost."""
        message = re.sub(rf"\b{REPO}/", "", said)
        named = [(said.rfind(path.rpartition("/")[2]), path) for path in self._copied_from.values() if path]
        mention, path = max(named, default=(-1, ""))
        line = re.search(r"line (\d+)", said[mention:]) or re.search(r"line (\d+)", said)
        hint = "plugins are never run" if "plugin" in said else ""
        at = Position(path, int(line[1]) if line else 1) if mention >= 0 else ()
        return BuildError(f"kustomize build failed: {message}", hint, at)


def _mapped(value: Any, at: FieldPath, resolve: Callable[[str, FieldPath, str], str]) -> Any:
    """A copy of a kustomization's fields, with each path or URL replaced."""
    field = next((step.casefold() for step in reversed(at) if isinstance(step, str)), "")
    if isinstance(value, list):
        return [_mapped(each, (*at, index), resolve) for index, each in enumerate(value)]
    if isinstance(value, dict) and (not at or field in _HOLDERS):
        return {name: _mapped(each, (*at, name), resolve) for name, each in value.items()}
    if value and isinstance(value, str) and field in _BASES | _PLUGINS | _FILES | _FILES_OR_TEXT:
        return resolve(field, at, value)
    return value


def _file_fields(value: Any, field: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _file_fields(each, field)
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from _file_fields(each, name.casefold())
    elif isinstance(value, str) and field in _FILES:
        yield value.partition("=")[2] if _is_named(field, value) else value


def _is_named(field: str, reference: str) -> bool:
    """Whether a generator's file is written as `key=path`."""
    return field == "files" and "=" in reference


def _inline(reference: str) -> bool:
    """Whether the field holds an object itself. kustomize takes any other text for a path or a URL."""
    with suppress(ParseError):
        objects = [] if is_remote(reference) else list(filter(None, parse(normalised(reference.encode()))))
        return bool(objects) and all(dig(obj, "kind") and dig(obj, "metadata", "name") for obj in objects)
    return False
