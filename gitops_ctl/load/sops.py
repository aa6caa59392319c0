"""Secrets encrypted with SOPS: what can be checked without a key, and decryption in memory.

One key opens every team's files, and SOPS's MAC covers only the values, joined together: a copy can be given
another `metadata.namespace` and still decrypt. SOPS does authenticate the name of each encrypted value. So a
file says where it may be opened by a namespace marker: an encrypted value named after the namespace.
"""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from gitops_ctl.load.recognition import SOPS_RULE, flattened
from gitops_ctl.model.diagnostics import FieldPath, Problem, SpecError
from gitops_ctl.model.identity import Object
from gitops_ctl.model.nested import dig
from gitops_ctl.model.redaction import is_secret
from gitops_ctl.yamlio.reader import ParseError, normalised, parse
from gitops_ctl.yamlio.yaml_file import YamlFile

_TIMEOUT_SECONDS = 30
CIPHERTEXT = "ENC[AES256_GCM,"
_VALUES = ("data", "stringData")
_MARKER = "gitops-ctl.namespace."
# Vault and Azure keys are left out: they let the file name a server, which sops would send credentials to.
_KEY_TYPES = ("age", "pgp", "kms", "gcp_kms")
_FAILURES = {
    51: ("the file was changed after it was encrypted", "edit it only with `sops edit`"),
    128: ("no key here can open it", "set SOPS_AGE_KEY_FILE or SOPS_AGE_KEY to the key of a recipient"),
}


def is_encrypted(obj: Object) -> bool:
    return isinstance(obj.get("sops"), dict)


def _values(obj: Object) -> Iterator[tuple[FieldPath, Any]]:
    for field in _VALUES:
        if isinstance(values := obj.get(field), dict):
            yield from (((field, name), value) for name, value in values.items())


def _markers(documents: list[Any]) -> list[tuple[str, Any]]:
    """Each marker's namespace and value: among a Secret's values, or at the top of a Helm values file."""
    objects = [obj for _, obj in flattened(documents) if isinstance(obj, dict)]
    entries = [entry for obj in objects for entry in obj.items()]
    entries += ((str(path[1]), value) for obj in objects for path, value in _values(obj))
    return [(name.removeprefix(_MARKER), value) for name, value in entries if name.startswith(_MARKER)]


@lru_cache(maxsize=1)  # asked once for each Secret in the file
def _marked_for(file: YamlFile) -> frozenset[str]:
    markers = _markers(file.documents())
    # Anyone can add a marker in plain text, so one of those voids them all.
    sound = all(str(value).startswith(CIPHERTEXT) for _, value in markers)
    return frozenset(namespace for namespace, _ in markers if sound)


def refusal(file: YamlFile, namespace: str) -> Problem | None:
    """Why a limited app may not decrypt this file for use in this namespace. None if it may."""
    if namespace in (marked := _marked_for(file)):
        return None
    message = f"this file is not encrypted for namespace {namespace}"
    if marked:
        message += f", only for {', '.join(sorted(marked))}"
    where = (
        "under `stringData`"
        if any(dig(obj, "kind") == "Secret" for obj in file.documents())
        else "at the top"
    )
    return Problem((), message, f"with `sops edit`, add `{_MARKER}{namespace}: allowed` {where}")


def without_metadata(obj: Object) -> Object:
    """The document without its `sops` section and its namespace markers."""
    kept = _without_markers(obj)
    kept.pop("sops", None)
    return kept | {field: _without_markers(obj[field]) for field in _VALUES if type(obj.get(field)) is dict}


def _without_markers(mapping: Object) -> Object:
    return {name: value for name, value in mapping.items() if not name.startswith(_MARKER)}


def plain_text_field(secret: Object) -> FieldPath | None:
    """The path of the Secret's first value that is not encrypted."""
    return next((path for path, value in _values(secret) if value and CIPHERTEXT not in str(value)), None)


def problems(obj: Object) -> Iterator[Problem]:
    """The problems with an object's encryption that can be found without a key."""
    if not is_encrypted(obj):
        if is_secret(obj) and any(str(value).startswith(CIPHERTEXT) for _, value in _values(obj)):
            yield Problem(
                (), "this Secret is encrypted but has no `sops` section", "restore the file from Git"
            )
        return
    if not is_secret(obj):
        yield Problem(("kind",), "only a Secret can be encrypted", "move the secret values to a Secret")
        return
    for field, value in obj.items():
        if field not in (*_VALUES, "sops") and CIPHERTEXT in str(value):
            yield Problem((field,), f"`{field}` is encrypted", SOPS_RULE)
    for path, value in _values(obj):
        is_marker = str(path[1]).startswith(_MARKER)
        if str(value).startswith(CIPHERTEXT) and not str(value).endswith("type:str]") and not is_marker:
            yield Problem(path, "this value must be a string", "quote it, with `sops edit`")
    yield from key_problems(obj)


def key_problems(obj: Object) -> Iterator[Problem]:
    """The keys of an encrypted document that `sops` must not be given."""
    groups = obj["sops"].get("key_groups")
    for group in (obj["sops"], *(groups if isinstance(groups, list) else ())):
        for name, keys in group.items() if isinstance(group, dict) else ():
            listed = name in _KEY_TYPES or (
                name == "key_groups" and keys is groups and isinstance(keys, list)
            )
            if not listed and ("__" in name or (keys and isinstance(keys, list | dict))):
                yield Problem(
                    ("sops", name), f"keys of type `{name}` are not supported", "encrypt it with age"
                )


def decrypted(file: YamlFile) -> list[Any]:
    """The file's documents, decrypted through pipes and never written to disk. Raises SpecError."""
    import subprocess

    # The yaml input type also reads JSON. The empty --config stops sops from searching for a .sops.yaml.
    command = ["sops", "--config", os.devnull, "decrypt", "--input-type", "yaml", "--output-type", "yaml"]
    try:
        done = subprocess.run(
            command, input=file.data, capture_output=True, timeout=_TIMEOUT_SECONDS, start_new_session=True
        )
        if done.returncode == 0:
            return _opened(parse(normalised(done.stdout)))
        # The output of sops is not shown, because it can quote the file.
        unknown = f"sops exited with status {done.returncode}", "run `sops decrypt` on it to see why"
        cause, hint = _FAILURES.get(done.returncode, unknown)
    except subprocess.TimeoutExpired:
        cause, hint = f"sops did not finish in {_TIMEOUT_SECONDS} s", "is it waiting for a passphrase?"
    except OSError:
        cause, hint = "the `sops` program could not be started", "install sops, and put it on PATH"
    except ParseError as error:
        cause, hint = f"its plain text is not usable: {error.message}", error.hint
    raise SpecError(Problem((), f"cannot decrypt: {cause}", hint))


def _opened(documents: list[Any]) -> list[Any]:
    # The file's own `encrypted_regex` can make sops pass a marker through without authenticating it.
    if any(CIPHERTEXT in str(value) for _, value in _markers(documents)):
        hint = "add the marker with `sops edit`, where `encrypted_regex` covers it"
        raise SpecError(Problem((), "cannot decrypt: its namespace marker was not encrypted with it", hint))
    return [without_metadata(each) if isinstance(each, dict) else each for each in documents]
