"""A release's values, merged as Helm merges them, with SOPS files either decrypted or stood in for."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from gitops_ctl.load import sops
from gitops_ctl.load.sources.build import BuildError, File
from gitops_ctl.model.diagnostics import FieldPath, InvalidRepo, Position, SpecError
from gitops_ctl.model.identity import Object, digest
from gitops_ctl.yamlio.yaml_file import YamlFile

ENCRYPTED = "xxencrypted"  # followed by a digest of the ciphertext


class ValuesFile(NamedTuple):
    source: YamlFile
    documents: list[Object]  # with a placeholder for each encrypted value
    is_encrypted: bool

    def decrypted(self) -> list[Object]:
        if not self.is_encrypted:
            return self.documents
        try:
            return [each for each in sops.decrypted(self.source) if each]
        except SpecError as error:
            raise BuildError(error.problem.message, error.problem.hint, Position(self.source.path)) from None


@lru_cache(maxsize=4096)
def values_file(path: str, file: File) -> ValuesFile:
    source = YamlFile(path, file.data)
    try:
        documents = [(index, each) for index, each in enumerate(source.documents()) if each is not None]
    except InvalidRepo as error:
        raise BuildError.of(error.diagnostics[0]) from None
    for index, document in documents:
        if not isinstance(document, dict):
            raise BuildError("a values file must be a mapping", at=source.position((index,)))
    if sops.CIPHERTEXT.encode() not in source.data:
        return ValuesFile(source, [each for _, each in documents], is_encrypted=False)
    for index, document in documents:
        if not sops.is_encrypted(document):
            raise BuildError(
                "this file is encrypted but has no `sops` section", "restore it from Git", Position(path)
            )
        for problem in sops.key_problems(document):
            raise BuildError.of(source.diagnostic(problem, (index,)))
        for at, value in leaves(sops.without_metadata(document)):
            if str(value).startswith(sops.CIPHERTEXT) and not value.endswith("type:str]"):
                hint = "quote it with `sops edit`, or move it to a file that is not encrypted"
                raise BuildError("an encrypted value must be a string", hint, source.position((index, *at)))
    hidden = [each_text(sops.without_metadata(each), _placeholder) for _, each in documents]
    return ValuesFile(source, hidden, is_encrypted=True)


def _placeholder(text: str) -> str:
    return ENCRYPTED + digest(text)[:21] if text.startswith(sops.CIPHERTEXT) else text


def each_text(value: Any, edit: Callable[[str], str]) -> Any:
    """A copy with the edit made to every string value."""
    if isinstance(value, dict):
        return {name: each_text(each, edit) for name, each in value.items()}
    if isinstance(value, list):
        return [each_text(each, edit) for each in value]
    return edit(value) if isinstance(value, str) else value


def leaves(value: Any, at: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from leaves(each, (*at, name))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from leaves(each, (*at, index))
    else:
        yield at, value


def with_value(value: Any, at: FieldPath, new: Any) -> Any:
    """A copy in which one existing field is replaced."""
    if not at:
        return new
    copy = value.copy()
    copy[at[0]] = with_value(value[at[0]], at[1:], new)
    return copy


def merged(layers: Sequence[Object]) -> Object:
    """Later layers win. Mappings are merged, and all else is replaced."""
    return reduce(_merge, layers, {})


def _merge(below: Object, above: Object) -> Object:
    both = {
        name: _merge(below[name], value)
        for name, value in above.items()
        if isinstance(value, dict) and isinstance(below.get(name), dict)
    }
    return below | above | both
