"""Builds a Document from a recognised object: checks it, fills in defaults, patches it and checks again."""

from collections.abc import Callable, Sequence
from functools import partial

from gitops_ctl.api.kinds import ALL_KINDS
from gitops_ctl.check.annotations import annotation_problems
from gitops_ctl.check.manifests import folded, manifest_problems
from gitops_ctl.config.settings import App, Patch
from gitops_ctl.load import sops
from gitops_ctl.load.helm_chart import HELM_CHART, checked_helm_chart
from gitops_ctl.load.origin import Origin
from gitops_ctl.load.server_fields import declared_part
from gitops_ctl.load.snapshot import Document
from gitops_ctl.model import builtin
from gitops_ctl.model.diagnostics import Problem, SpecError
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.model.redaction import secret_values
from gitops_ctl.render.patches import patched


class Invalid(Exception):
    def __init__(
        self, problems: list[Problem], *, in_settings: bool = False, rejected: Object | None = None
    ) -> None:
        self.rejected = rejected  # a plain manifest that failed before any patch, for further checks
        self.problems = problems
        self.in_settings = in_settings  # the paths lead into gitops.yaml, not into the document


def build(
    key: Key,
    written: Object,
    app: App,
    patches: Sequence[Patch],
    origin: Origin,
    decrypt: Callable[[], Object] | None,
) -> Document:
    """Raises Invalid, or whatever `decrypt` raises. Without it, a SOPS Secret's values are ciphertext."""
    kind = key.group_kind
    if ("sops" in written or kind == builtin.SECRET) and (problems := list(sops.problems(written))):
        raise Invalid(problems)
    encrypted = sops.is_encrypted(written)
    if encrypted:
        written = sops.without_metadata(written)
    body = _prepared(key, written, patches, encrypted)
    document = partial(Document, key, app=app, locate=origin, file=origin.file)
    if kind not in (builtin.CONFIG_MAP, builtin.SECRET):
        return document(body)
    content = digest({field: body[field] for field in ("data", "binaryData") if body.get(field)})
    if not encrypted:
        return document(body, content=content)
    if decrypt is None:
        return document(body, content=content, ciphertext=digest(body))
    # Only the values are taken from sops, whose own reading of the rest is not kubectl's.
    revealed = {field: values for field, values in decrypt().items() if field in ("data", "stringData")}
    plain = _prepared(key, {**written, **revealed}, patches, encrypted=False)
    return document(plain, content=content, ciphertext=digest(body), secrets=tuple(secret_values(plain)))


def _prepared(key: Key, written: Object, patches: Sequence[Patch], encrypted: bool) -> Object:
    body, problems = _checked(key, written, encrypted)
    if problems:
        is_plain = key.group_kind not in ALL_KINDS and key.group_kind not in (builtin.SECRET, HELM_CHART)
        raise Invalid(problems, rejected=body if is_plain else None)
    for patch in patches:
        at = (*patch.at, "patch")
        try:
            result = patched(body, patch.operations, at)
        except SpecError as error:
            problem = error.problem._replace(message=f"{key}: {error.problem.message}")
            raise Invalid([problem], in_settings=True) from None
        if _identity(result) != _identity(body):
            problem = Problem(at, f"this patch changes the apiVersion, kind, namespace or name of {key}")
            raise Invalid([problem], in_settings=True)
        body, problems = _checked(key, result, encrypted)
        if problems:
            lead = f"this patch makes {key} invalid"
            raise Invalid(
                [Problem(at, f"{lead}: {each.message}", each.hint) for each in problems], in_settings=True
            )
    return folded(body) if key.group_kind == builtin.SECRET else body


def _checked(key: Key, written: Object, encrypted: bool) -> tuple[Object, list[Problem]]:
    body, kind = declared_part(written, key.namespace), key.group_kind
    if kind == HELM_CHART:
        clean, problems = checked_helm_chart(body)
    elif (ours := ALL_KINDS.get(kind)) is None:
        clean, problems = body, list(manifest_problems(kind, body, encrypted=encrypted))
    else:
        clean, problems = ours.check(body)
    return clean, [*problems, *annotation_problems(body)]


def _identity(obj: Object) -> tuple[object, ...]:
    if not isinstance(metadata := obj.get("metadata"), dict):
        return ()
    return obj.get("apiVersion"), obj.get("kind"), metadata.get("namespace"), metadata.get("name")
