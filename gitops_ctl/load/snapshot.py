"""A repo as read for one cluster: what it declares, what that expands to, and what is wrong with it."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass

from gitops_ctl.config.settings import App, Settings
from gitops_ctl.model.diagnostics import Diagnostic, FieldPath, Position
from gitops_ctl.model.identity import Key, Object

Scope = frozenset[str] | None
"""The namespaces that a `specs` entry may write. None is everywhere, cluster-scoped objects included."""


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

    @property
    def scope(self) -> Scope:
        return self.app.namespaces


@dataclass(frozen=True, slots=True)
class LoadedApp:
    settings: App
    version: str  # of a commit's app: changes exactly when a commit changes what the app is made from


@dataclass(frozen=True, slots=True)
class Snapshot:
    settings: Settings  # with the cluster's additions folded in
    apps: Mapping[str, LoadedApp]  # by name, in the order of `specs`
    app_of: Mapping[Key, str]  # the app of each declared object, valid or not
    documents: Mapping[Key, Document]
    faulty: Set[Key]  # declared but invalid, and their children: neither applied nor pruned
    produced: Set[Key]  # what the specs expand to, at every level
    objects: Mapping[Key, Object]  # the built-in kinds they expand to, and the plain manifests
    sites: Mapping[Key, Object]  # every Website, declared or produced
    unreadable: Set[Scope]  # scopes with a document that could not be read, decrypted or recognised
    diagnostics: list[Diagnostic]
