"""Compares the working tree with a commit, offline."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gitops_ctl.config.settings import SETTINGS_FILE, Settings, read_settings
from gitops_ctl.diff.findings import Phrase, phrase
from gitops_ctl.diff.permissions import new_permissions
from gitops_ctl.diff.removals import removals
from gitops_ctl.diff.review import Review, review
from gitops_ctl.git.links import Unreadable
from gitops_ctl.git.tree import Tree
from gitops_ctl.load.loader import Loader
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.diagnostics import InvalidRepo
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.wording import counted


class _WithSettingsOf(NamedTuple):
    """One tree's specs under another's gitops.yaml."""

    specs: Tree
    settings: Tree

    def files(self, folder: str) -> Mapping[str, str]:
        return (self.settings if folder.startswith("gitops.y") else self.specs).files(folder)

    def read(self, paths: Sequence[str]) -> Mapping[str, bytes | Unreadable]:
        return (self.settings if list(paths) == [SETTINGS_FILE] else self.specs).read(paths)

    def real_path(self, path: str) -> str:
        return self.specs.real_path(path)


def against_commit(tree: Tree, commit: Tree | None, cluster: str | None) -> list[Review] | None:
    """A review for the named cluster, or one for each. None if the working tree is invalid."""
    try:
        settings = read_settings(tree)
    except InvalidRepo:
        return None
    base_settings, notes = Settings(), []
    if commit is None:
        notes.append(phrase("There is no commit yet, so everything is new."))
    else:
        try:
            base_settings = read_settings(commit)
        except InvalidRepo:
            commit, base_settings = _WithSettingsOf(commit, tree), settings
            notes.append(
                phrase("The base's gitops.yaml is unusable, so its specs were read with the new one.")
            )

    reviews = []
    for name in [cluster] if cluster is not None or not settings.clusters else settings.clusters:
        # With one Loader for both, a file that is the same is parsed and rendered once.
        loader = Loader(name)
        head = loader.load(tree)
        if _errors(head):
            return None
        base = None
        if commit and not base_settings.clusters:
            base = (Loader() if name else loader).load(commit)
        elif commit and name in base_settings.clusters:
            base = loader.load(commit)
        approved = () if base is None or isinstance(commit, _WithSettingsOf) else base.settings.allow
        reviews.append(
            review(
                _changes(base, head),
                snapshot=head,
                cluster=name,
                permissions=new_permissions(base, head) if base else (),
                approvals=[entry for entry in dict.fromkeys(head.settings.allow) if entry not in approved],
                notes=[*notes, *_base_errors(base)],
                settings=_renamed(base_settings, settings),
            )
        )
    dropped = [name for name in base_settings.clusters if name not in settings.clusters and cluster is None]
    words = phrase("the cluster leaves gitops.yaml, so its sync stops and its objects stay")
    return reviews + [review((), cluster=name, settings=[words]) for name in dropped]


def _changes(base: Snapshot | None, head: Snapshot) -> Iterator[Change]:
    old, new = _everything(base) if base else {}, _everything(head)
    faulty = base.faulty if base else frozenset()
    decided = {change.key: change for change in removals(base, head, old, new)} if base else {}
    yield from decided.values()
    for key, after in new.items():
        before = old.get(key)
        if before is not after and key not in decided:
            yield Change(key, Action.CONFIGURED if before or key in faulty else Action.CREATED, before, after)


def _everything(snapshot: Snapshot) -> dict[Key, Object]:
    return {
        **snapshot.objects,
        **snapshot.sites,
        **{key: each.body for key, each in snapshot.documents.items()},
    }


def _errors(snapshot: Snapshot) -> int:
    return sum(each.severity == "error" for each in snapshot.diagnostics)


def _base_errors(base: Snapshot | None) -> Iterator[Phrase]:
    if base and not (base.documents or base.faulty):
        yield phrase("The base has no specs that can be read, so everything is new.")
    elif base and (errors := _errors(base)):
        yield phrase(f"The base has {counted(errors, 'error')}; what was unreadable there is shown in full.")


def _renamed(base: Settings, head: Settings) -> Iterator[Phrase]:
    if base.name and base.name != head.name:
        words = "the name goes from {} to {}, and a sync does not take over another sync's objects"
        yield phrase(words, base.name, head.name or "none")
