"""What a chart's text says about how it has to be rendered."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache, reduce
from operator import or_
from typing import Any, NamedTuple

from gitops_ctl.load.sops import CIPHERTEXT
from gitops_ctl.load.sources import archives
from gitops_ctl.load.sources.build import File
from gitops_ctl.load.sources.probe import may_be_random

# A custom API group, where a version follows it: the end of `monitoring.coreos.com/v1`.
_VERSION_OF_GROUP = re.compile(rb"/v\d")
_GROUP = re.compile(rb"[-a-z0-9]+(\.[-a-z0-9]+)+\Z")
_JOB = re.compile(rb"kind: *.?Job\b")
_ASKED_FOR = re.compile(rb'APIVersions\.Has\s[\s(]*"([-a-z0-9]+\.[-a-z0-9.]+)/')


class Traits(NamedTuple):
    may_be_random: bool = False
    has_remote_schema: bool = False  # Helm would read a URL, or a file of this machine, to check the values
    asks_for_apis: bool = False
    asks_for_version: bool = False  # of Kubernetes, which also decides the built-in APIs
    asks_for_operation: bool = False  # whether it is being installed or upgraded
    has_jobs: bool = False
    makes_certificates: bool = False
    has_ciphertext: bool = False
    mentioned_groups: frozenset[str] = frozenset()
    asked_groups: frozenset[str] = frozenset()  # the mentioned ones that it is seen to test for


def traits_of(files: Mapping[str, File]) -> Traits:
    return _joined([_file_traits(path, file) for path, file in files.items()])


def _joined(each: Iterable[Traits]) -> Traits:
    return Traits._make(reduce(or_, values) for values in zip(Traits(), *each, strict=True))


@lru_cache(maxsize=8192)
def _file_traits(path: str, file: File) -> Traits:
    return _joined(_text_traits(name, data) for name, data in archives.contents(path, file.data))


def _text_traits(path: str, data: bytes) -> Traits:
    ends = (found.start() for found in _VERSION_OF_GROUP.finditer(data))
    groups = (_GROUP.search(before) for before in {data[max(end - 80, 0) : end] for end in ends})
    return Traits(
        may_be_random(data),
        path.endswith("values.schema.json") and _has_remote_schema(data),
        b"APIVersions" in data,
        b"Capabilities" in data or (path.endswith("Chart.yaml") and b"kubeVersion:" in data),
        b".IsInstall" in data or b".IsUpgrade" in data,
        _JOB.search(data) is not None,
        any(name in data for name in (b"genCA", b"genSelfSignedCert", b"genSignedCert")),
        CIPHERTEXT.encode() in data,
        frozenset(group[0].decode() for group in groups if group),
        frozenset(map(bytes.decode, _ASKED_FOR.findall(data))),
    )


def _has_remote_schema(data: bytes) -> bool:
    remote = []

    def note(pairs: list[tuple[str, Any]]) -> None:
        for name, value in pairs:
            if isinstance(value, str) and name in ("$ref", "$dynamicRef", "$recursiveRef", "$schema"):
                remote.append(not re.match(r"#|https?://json-schema\.org/(draft|schema)[-/\w]*#?\Z", value))

    try:
        json.loads(data, object_pairs_hook=note)
    except (ValueError, RecursionError):
        return True
    return any(remote)
