"""What else has to be applied and ready before a spec counts as ready."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from gitops_ctl.api.kinds import BINDING, PROFILE, TARGET, WEBSITE
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.render import profile, release_binding, website


class Members:
    def __init__(
        self, objects: Mapping[Key, Object], made_by: Mapping[Key, Sequence[Key]], sites: Mapping[Key, Object]
    ) -> None:
        self._objects = objects
        self._made_by = made_by
        self._sites = sites

    def with_sites(self, keys: Sequence[Key]) -> tuple[Key, ...]:
        """A binding's or Profile's status is slow to show an edit of its Release. Its Websites show it."""
        return tuple(dict.fromkeys([*keys, *(site for key in keys for site in self._sites_of.get(key, ()))]))

    def with_inputs(self, keys: Sequence[Key]) -> tuple[Key, ...]:
        """Also the documents that change what a spec runs while the spec itself stays the same."""
        inputs = (each for key in keys for each in self._read_by(key) if each in self._objects)
        return self.with_sites([*keys, *inputs])

    def _read_by(self, key: Key) -> Iterator[Key]:
        if (spec := self._objects.get(key)) and key.group_kind in (BINDING, PROFILE):
            yield release_binding.release_key(spec)
            if key.group_kind == BINDING:
                yield release_binding.target_key(spec)
            else:
                yield from (each for each in self._targets if profile.matches(spec, self._objects[each]))
        for site in filter(None, map(self._sites.get, self.with_sites([key]))):
            yield from website.reads(site)

    @cached_property
    def _targets(self) -> list[Key]:
        return [key for key in self._objects if key.group_kind == TARGET]

    @cached_property
    def _sites_of(self) -> dict[Key, list[Key]]:
        by_spec = defaultdict(list)
        for child, specs in self._made_by.items():
            for spec in specs if child.group_kind == WEBSITE else ():
                by_spec[spec].append(child)
        return by_spec
