"""The settings in gitops.yaml, and those in force for one cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gitops_ctl.config.definition import FOLDER
from gitops_ctl.config.settings_check import checked_settings
from gitops_ctl.git.links import Unreadable
from gitops_ctl.git.tree import Tree
from gitops_ctl.model.diagnostics import Diagnostic, Fatal, FieldPath, InvalidRepo, Position, Problem
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.yamlio.yaml_file import YamlFile

SETTINGS_FILE = "gitops.yaml"


@dataclass(frozen=True, slots=True)
class App:
    """One entry of `specs`: the unit of loading, limits, errors, pruning and status.

    In a Snapshot, an entry with a `*` has been replaced by one App for each folder.
    """

    name: str
    path: str
    namespaces: frozenset[str] | None = None  # the only ones it may write; None for no limit
    namespace: str = ""  # for documents that name none
    allow: frozenset[str] = frozenset()  # kinds, and `ClusterRole/name`s, that a limited app may also use
    depends_on: tuple[str, ...] = ()  # names of apps, as written
    notify: tuple[str, ...] = ()  # channels
    for_each_team: Object | None = field(default=None, hash=False)  # a label selector over TeamNamespaces
    at: FieldPath = field(default=(), compare=False, repr=False)  # in gitops.yaml

    @property
    def limited(self) -> bool:
        return self.namespaces is not None


class Patch(NamedTuple):
    target: Mapping[str, str]  # fields of a Key; one that is left out matches anything
    operations: list[Object]
    at: FieldPath

    def matches(self, key: Key) -> bool:
        return _matches(self.target, key)


class IgnoreRule(NamedTuple):
    """Fields that the sync leaves to others. With both lists: those managers' fields under those paths."""

    target: Mapping[str, str]  # as a Patch's
    paths: tuple[str, ...] = ()  # JSON Pointers
    managers: tuple[str, ...] = ()
    at: FieldPath = ()

    def matches(self, key: Key) -> bool:
        return _matches(self.target, key)


def _matches(target: Mapping[str, str], key: Key) -> bool:
    return all(getattr(key, name) == wanted for name, wanted in target.items())


@dataclass(frozen=True, slots=True)
class Settings:
    name: str | None = None
    specs: tuple[App, ...] = (App("specs", "specs"),)
    rendered: str = "rendered"
    require_rendered: bool = False
    patches: tuple[Patch, ...] = ()
    allow: tuple[str, ...] = ()  # `prune.allow`
    disposable: tuple[str, ...] = ()  # `prune.disposable`: each a `Kind` or a `Kind.group`
    ignore: tuple[IgnoreRule, ...] = ()
    remotes: tuple[str, ...] = ()  # URL prefixes that limited apps may fetch from
    notify: tuple[str, ...] = ()  # channels that hear of every app
    kubernetes_version: str | None = None  # such as "1.34"
    clusters: Mapping[str, "Settings"] = field(default_factory=dict)  # each cluster's own keys
    cluster: str | None = None
    context: str | None = None
    excluded: tuple[str, ...] = ("rendered",)  # never read as specs: generated, or another cluster's
    source: YamlFile = field(default=YamlFile(SETTINGS_FILE, b""), compare=False, repr=False)
    document: int = field(default=0, compare=False, repr=False)  # which YAML document of the file

    def for_cluster(self, name: str | None) -> "Settings":
        if name == self.cluster and (name or not self.clusters):
            return self
        if name is None:
            raise Fatal(
                f"{SETTINGS_FILE} has clusters: choose one with --cluster ({', '.join(self.clusters)})"
            )
        if name not in self.clusters:
            known = f"it has {', '.join(self.clusters)}" if self.clusters else "it has no `clusters`"
            raise Fatal(f"{SETTINGS_FILE} has no cluster named {name!r}: {known}")
        added = self.clusters[name]
        own = {entry.path for entry in added.specs}
        others = {entry.path for other in self.clusters.values() for entry in other.specs} - own
        return replace(
            self,
            specs=self.specs + added.specs,
            rendered=f"{self.rendered}/{name}",
            patches=self.patches + added.patches,
            allow=self.allow + added.allow,
            disposable=self.disposable + added.disposable,
            ignore=self.ignore + added.ignore,
            remotes=self.remotes + added.remotes,
            notify=self.notify + added.notify,
            kubernetes_version=added.kubernetes_version or self.kubernetes_version,
            cluster=name,
            context=added.context,
            excluded=(*self.excluded, *sorted(others)),
        )

    def diagnostic(self, problem: Problem) -> Diagnostic:
        """The problem, at its position in gitops.yaml."""
        return self.source.diagnostic(problem, (self.document,))

    def approval_path(self, index: int) -> FieldPath:
        """Where in gitops.yaml this item of `allow` is written."""
        own = len(self.clusters[self.cluster].allow) if self.cluster else 0
        shared = len(self.allow) - own
        if index < shared:
            return "prune", "allow", index
        return "clusters", str(self.cluster), "prune", "allow", index - shared


def read_settings(tree: Tree) -> Settings:
    """Raises InvalidRepo. A repo with no gitops.yaml has the defaults, and no name."""
    if SETTINGS_FILE not in tree.files(SETTINGS_FILE):
        # Going on with the defaults would drop the team boundaries.
        for misnamed in ("gitops.yml", "gitops.yaml.txt"):
            if tree.files(misnamed):
                hint = f"rename it to {SETTINGS_FILE}"
                raise InvalidRepo([Diagnostic(Position(misnamed), "this file is not read", hint)])
        return Settings()
    data = tree.read([SETTINGS_FILE])[SETTINGS_FILE]
    if isinstance(data, Unreadable):
        raise InvalidRepo([Diagnostic(Position(SETTINGS_FILE), f"cannot be read: {data.reason}")])
    source = YamlFile(SETTINGS_FILE, data)
    documents = [(index, each) for index, each in enumerate(source.documents()) if each is not None]
    if len(documents) > 1:
        problem = Problem((), "the settings must be one document", "remove the `---` above this line")
        raise InvalidRepo([source.diagnostic(problem, (documents[1][0],))])
    index, written = documents[0] if documents else (0, {})
    clean, problems = checked_settings(written)
    if problems:
        found = sorted(source.diagnostic(problem, (index,)) for problem in problems)
        # A URL that was pasted in may hold a token, so its line is not shown.
        raise InvalidRepo([each._replace(source="") if "://" in each.source else each for each in found])
    shared = _section(clean, ())
    return replace(
        shared,
        name=clean.get("name"),
        specs=Settings().specs if written.get("specs") is None else shared.specs,
        rendered=clean["rendered"],
        require_rendered=clean["requireRendered"],
        clusters={
            name: _section(each, ("clusters", name)) for name, each in clean.get("clusters", {}).items()
        },
        excluded=(clean["rendered"],),
        source=source,
        document=index,
    )


def _section(keys: Object, at: FieldPath) -> Settings:
    """The keys that can stand both at the top and under a cluster."""
    return Settings(
        specs=tuple(_app(each, (*at, "specs", index)) for index, each in enumerate(keys.get("specs", ()))),
        patches=tuple(
            Patch(each["target"], each["patch"], (*at, "patches", index))
            for index, each in enumerate(keys.get("patches", ()))
        ),
        allow=tuple(keys.get("prune", {}).get("allow", ())),
        disposable=tuple(keys.get("prune", {}).get("disposable", ())),
        ignore=tuple(
            IgnoreRule(
                each["target"],
                tuple(each.get("paths", ())),
                tuple(each.get("managers", ())),
                (*at, "ignore", index),
            )
            for index, each in enumerate(keys.get("ignore", ()))
        ),
        remotes=tuple(keys.get("remotes", ())),
        notify=tuple(keys.get("notify", ())),
        kubernetes_version=keys.get("kubernetesVersion"),
        context=keys.get("context"),
    )


def _app(entry: Object, at: FieldPath) -> App:
    namespaces = frozenset(entry.get("namespaces", ()))
    return App(
        name=entry.get("name") or (FOLDER if "*" in entry["path"] else entry["path"]),
        path=entry["path"],
        namespaces=namespaces or None,
        namespace=entry.get("namespace", min(namespaces) if len(namespaces) == 1 else ""),
        allow=frozenset(entry.get("allow", ())),
        depends_on=tuple(entry.get("dependsOn", ())),
        notify=tuple(entry.get("notify", ())),
        for_each_team=entry.get("forEachTeam"),
        at=at,
    )
