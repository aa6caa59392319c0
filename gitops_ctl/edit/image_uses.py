"""Where a document names an image's repository, and the values that set another version there. Pure."""

import re
from collections.abc import Iterator
from typing import Any

from gitops_ctl.edit.image_reference import ImageReference
from gitops_ctl.edit.yaml_text import Replacement
from gitops_ctl.model.diagnostics import Fatal, FieldPath
from gitops_ctl.model.identity import Object

Use = tuple[FieldPath, str | Replacement]

# A key named `image` under one of these is a label, or a part of a schema.
_NOT_IMAGES = frozenset({"labels", "matchLabels", "nodeSelector", "selector", "openAPIV3Schema"})


def uses(data: Any, image: ImageReference, path: FieldPath = ()) -> Iterator[Use]:
    """Also yields the uses that have this version already. Each keeps its own spelling of the repository."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from uses(item, image, (*path, index))
    elif isinstance(data, dict):
        for rule in (_whole_images, _kustomize_entry, _helm_values, _inline_patch):
            yield from (((*path, key), value) for key, value in rule(data, image, path).items())
        for key, value in data.items():
            if key not in _NOT_IMAGES:
                yield from uses(value, image, (*path, key))


def _whole_images(fields: Object, image: ImageReference, _: FieldPath) -> dict[str, str]:
    """A field named `image`, and the value of a JSON Patch operation that writes one."""
    is_patch = fields.get("op") in ("add", "replace") and str(fields.get("path")).endswith("/image")
    key = "value" if is_patch else "image"
    found = image.same_repository(fields.get(key))
    # Some charts and operators keep the version in a field beside the bare repository.
    if found and not found.version and "tag" in fields:
        return _split_version(fields, image)
    return {key: found.repository + image.version} if found else {}


def _kustomize_entry(fields: Object, image: ImageReference, path: FieldPath) -> dict[str, str]:
    if path[-2:-1] != ("images",) or not image.same_repository(fields.get("newName") or fields.get("name")):
        return {}
    # Kustomize takes an empty field for a missing one.
    wanted = {"newTag": image.tag, "digest": image.digest}
    return {key: value for key, value in wanted.items() if value or fields.get(key)}


def _helm_values(fields: Object, image: ImageReference, path: FieldPath) -> dict[str, str]:
    """The convention of `helm create`: `repository` and `tag`, and in many charts `registry` and `digest`."""
    name = "/".join(str(fields[key]) for key in ("registry", "repository") if fields.get(key))
    is_image = "tag" in fields or "image" in str(path[-1:]).lower()
    return _split_version(fields, image) if is_image and image.same_repository(name) else {}


def _split_version(fields: Object, image: ImageReference) -> dict[str, str]:
    if "digest" in fields:
        wanted = {"tag": image.tag, "digest": image.digest}
        return {key: value for key, value in wanted.items() if value or fields.get(key)}
    if not image.tag:
        raise Fatal(f"the values for {image.repository} need a tag: give IMAGE as NAME:TAG@DIGEST")
    return {"tag": image.version.removeprefix(":")}


def _inline_patch(fields: Object, image: ImageReference, _: FieldPath) -> dict[str, Replacement]:
    """A kustomization's patch, which is YAML or JSON inside a string."""
    if not isinstance(text := fields.get("patch"), str):
        return {}
    before = r"""(?:\bimage|/image\W+value)["']?:\s*["']?"""
    written = {word for word in re.findall(rf"{before}([\w./:@-]+)", text) if image.same_repository(word)}
    repositories = "|".join(
        re.escape(found.repository) for found in map(ImageReference.parse, written) if found
    )
    old = re.compile(rf"({before}(?:{repositories}))(?:[:@][\w.:@-]+)?(?![\w./:@-])")
    return {"patch": Replacement(old, rf"\g<1>{image.version}")} if written else {}
