"""A container image's name, taken apart."""

import re
from typing import NamedTuple, Self

_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REGISTRY = r"[A-Za-z0-9][A-Za-z0-9.-]*(?::\d+)?"
_TAG = r"\w[\w.-]{0,127}"
_DIGEST = r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}"
_REFERENCE = re.compile(
    rf"((?:{_REGISTRY}/)?{_COMPONENT}(?:/{_COMPONENT})*)(?::({_TAG}))?(?:@({_DIGEST}))?", re.ASCII
)


class ImageReference(NamedTuple):
    repository: str
    tag: str = ""
    digest: str = ""

    @classmethod
    def parse(cls, value: object) -> Self | None:
        found = _REFERENCE.fullmatch(value.strip()) if isinstance(value, str) else None
        return cls(*found.groups("")) if found else None

    @property
    def version(self) -> str:
        """What follows the repository, such as `:1.2` or `@sha256:…`."""
        return (self.tag and f":{self.tag}") + (self.digest and f"@{self.digest}")

    @property
    def short_repository(self) -> str:
        """Equal for every spelling of one repository, such as `nginx` and `docker.io/library/nginx`."""
        return re.sub(r"^((index\.)?docker\.io/)?(library/(?!.*/))?", "", self.repository)

    def same_repository(self, value: object) -> "ImageReference | None":
        """The image that `value` names, if it is in this image's repository."""
        other = ImageReference.parse(value)
        return other if other and other.short_repository == self.short_repository else None
