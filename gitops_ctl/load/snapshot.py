"""A repo as read for one cluster: what it declares, what that expands to, and what is wrong with it."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gitops_ctl.config.settings import App, Settings
from gitops_ctl.model.deletion import is_namespace
from gitops_ctl.model.diagnostics import Diagnostic, FieldPath, Position
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.order.graph import DependencyGraph

if TYPE_CHECKING:
    from gitops_ctl.load.unit import Declaration

BUILDING = "building"  # the `check` of the warning that a build or a download is still running
CERTIFICATE_CHECK_SECONDS = 3600.0  # under a tenth of a day, the shortest life that a chart can give one

Scope = frozenset[str] | None
"""The namespaces that a `specs` entry may write. None is everywhere, cluster-scoped objects included."""


def in_scope(key: Key, scope: Scope) -> bool:
    return scope is None or (key.name if is_namespace(key) else key.namespace) in scope


@dataclass(frozen=True, slots=True, eq=False)
class Document:
    """One valid declared object. While its file and patches stay the same, a Loader returns the same one."""

    key: Key
    body: Object  # ready to apply: namespace, defaults and patches in; stringData folded into data
    app: App
    locate: Callable[[FieldPath], Position]  # slow; for errors only
    content: str = ""  # of a ConfigMap or Secret: digest of its data as Git has it
    ciphertext: str = ""  # of a SOPS document: digest of it as Git has it, with its patches
    secrets: tuple[str, ...] = ()  # the values that decryption revealed, for masking
    source: str = (
        ""  # the HelmChart's key or the kustomization's folder that yielded it; empty for a plain file
    )
    file: str = ""  # the manifest, or the file of that HelmChart or kustomization
    asks_for_version: bool = False  # its chart's output may depend on the Kubernetes version
    placeholder_at: FieldPath = ()  # the first field with a chart's random value, which could be a secret
    # For a sync, if a chart makes random values. `body` then has placeholders, to fill in before an apply.
    fresh: Object | None = None  # the body with newly generated values
    random_values_in: Key | None = None  # the Secret that keeps the values which the cluster got first

    @property
    def scope(self) -> Scope:
        return self.app.namespaces


@dataclass(frozen=True, slots=True)
class LoadedApp:
    settings: App
    version: str  # digest of the app's entry, its files and their paths, and the patches that hit it


@dataclass(frozen=True, slots=True)
class Snapshot:
    settings: Settings  # with the cluster's additions folded in, and wildcards resolved
    apps: Mapping[str, LoadedApp]  # by name, in the order of `specs`
    app_of: Mapping[Key, str]  # the app of each declared object, valid or not
    declared: Mapping[Key, "Declaration"]  # valid or not
    documents: Mapping[Key, Document]
    faulty: Set[Key]  # declared but invalid, and their children: neither applied nor pruned
    produced: Mapping[
        Key, tuple[Key, ...]
    ]  # what the specs expand to, with the documents that each comes from
    unadoptable: Mapping[Key, list[Key]]  # by a limited app's spec: the children that it may not take over
    objects: Mapping[Key, Object]  # the built-in kinds they expand to, and the plain manifests
    sites: Mapping[Key, Object]  # every Website, declared or produced
    # The apps with a document that could not be read, decrypted or recognised, and where each may write.
    unreadable_apps: Mapping[str, Scope]
    order: DependencyGraph
    diagnostics: list[Diagnostic]
    # Each word in the unreadable files of unlimited apps, with the app. One may name an object moved there.
    unreadable_words: Mapping[str, str]

    def wants(self, key: Key) -> bool:
        """Whether the commit declares the object or a spec that makes it, valid or not."""
        return key in self.documents or key in self.produced or key in self.faulty

    def namespaces(self) -> dict[str, Key]:
        """Each namespace that the commit uses, with one of the objects in it."""
        return {key.namespace: key for keys in (self.produced, self.faulty, self.documents) for key in keys}

    def hidden_by(self, key: Key, app: str | None) -> str | None:
        """The unreadable app that may still declare this object, which last belonged to `app`."""
        if app in self.unreadable_apps:
            return app
        if app in self.apps:
            return self.unreadable_words.get(key.name)
        return next((name for name, scope in self.unreadable_apps.items() if in_scope(key, scope)), None)

    def apps_being_built(self) -> set[str]:
        """The unreadable apps that have no error, and only wait for a build."""
        building = {each.app for each in self.diagnostics if each.check == BUILDING}
        return building and building - {each.app for each in self.diagnostics if each.severity == "error"}

    def may_hide(self, key: Key, app: str | None) -> bool:
        """Whether the object must not be pruned, because something unreadable may still declare it."""
        return self.hidden_by(key, app) is not None
