"""Pieces of text that every report needs."""

import msgspec

from gitops_ctl.model.redaction import one_line


def inert(text: str) -> str:
    """Users' text that neither a terminal nor the Actions runner takes for a command."""
    text = one_line(text).replace("##[", "##\\[")
    return f"./{text}" if text.lstrip().startswith("::") else text


def inert_json(result: object, *, indent: int = 2) -> bytes:
    """The same JSON, but no command to an Actions runner. An `indent` of -1 gives one line."""
    return msgspec.json.format(msgspec.json.encode(result), indent=indent).replace(b"##[", rb"##\u005b")
