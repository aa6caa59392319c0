"""A review: one cluster's changes, filtered and sorted once for every output format."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gitops_ctl.config.settings import SETTINGS_FILE
from gitops_ctl.diff.dangers import dangers
from gitops_ctl.diff.fields import Field
from gitops_ctl.diff.findings import Finding, Phrase, Topic
from gitops_ctl.diff.sequence import sequence
from gitops_ctl.diff.visible import visible_fields
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Key

_COUNTED_AS = {
    Action.CREATED: "to create",
    Action.CONFIGURED: "to change",
    Action.PRUNED: "to delete",
    Action.HELD: "held",
    Action.ORPHANED: "to orphan",
    Action.FAILED: "would fail",
}


class Entry(NamedTuple):
    change: Change  # its objects are not masked: show `fields`, never them
    fields: list[Field]

    @property
    def verb(self) -> str:
        return "Create" if self.change.action is Action.CREATED else "Change"

    @property
    def remarks(self) -> list[str]:
        change = self.change
        flags = {
            "adopted": change.adopted,
            "replaced": change.replaced,
            "drift": change.drift,
            "not server-checked": not change.checked,
        }
        return [remark for remark, holds in flags.items() if holds]


@dataclass(frozen=True, slots=True)
class Review:
    cluster: str | None
    entries: list[Entry]
    findings: list[Finding]
    notes: Sequence[Phrase]

    @property
    def differs(self) -> bool:
        return bool(self.entries or self.findings)

    @property
    def counts(self) -> Counter[Action]:
        return Counter(entry.change.action for entry in self.entries)

    @property
    def summary(self) -> str:
        counts = self.counts
        parts = [f"{counts[action]:,} {words}" for action, words in _COUNTED_AS.items() if counts[action]]
        return ", ".join(parts) or ("no object changes" if self.findings else "no changes")

    @property
    def written(self) -> list[Entry]:
        """The entries that have fields to show. The rest are all among the findings."""
        return [entry for entry in self.entries if _has_fields(entry.change)]


def review(
    changes: Iterable[Change],
    *,
    snapshot: Snapshot | None = None,
    cluster: str | None = None,
    permissions: Iterable[tuple[Key, Phrase]] = (),
    approvals: Iterable[str] = (),
    settings: Iterable[Phrase] = (),
    notes: Sequence[Phrase] = (),
) -> Review:
    """`approvals` are the new `prune.allow` entries, and `settings` the other risky edits of gitops.yaml.

    `snapshot` is the one that the changes lead to, and `permissions` what the daemon lacks for it.
    """
    entries: list[Entry] = []
    findings = [Finding(Topic.APPROVAL, entry) for entry in approvals]
    findings += [Finding(Topic.SETTINGS, SETTINGS_FILE, words) for words in settings]
    findings += [Finding(Topic.PERMISSIONS, str(key), words) for key, words in permissions]
    jobs = snapshot.order.runs.difference(snapshot.order.hooks) if snapshot else frozenset()
    for change in sorted(changes, key=_reading_order):
        if change.action is Action.UNCHANGED:
            continue
        fields = visible_fields(change) if _has_fields(change) else []
        compared = change.action is Action.CONFIGURED and change.before and change.after
        if compared and not (fields or change.adopted or change.replaced or change.drift):
            continue
        entries.append(Entry(change, fields))
        findings.extend(dangers(change, fields, runs_again=change.key in jobs))
    if snapshot:
        hooks = {str(key) for key in snapshot.order.runs - jobs}  # which are created anew, and never updated
        findings = [
            each for each in findings if each.topic is not Topic.IMMUTABLE or each.subject not in hooks
        ]
        findings += sequence(snapshot, [entry.change for entry in entries])
    topics = list(Topic)
    return Review(cluster, entries, sorted(findings, key=lambda finding: topics.index(finding.topic)), notes)


def exit_code(reviews: Sequence[Review]) -> int:
    """As diff(1) has it: 0 if nothing differs, 1 if something does, and 2 on an error."""
    if any(each.counts[Action.FAILED] for each in reviews):
        return 2
    return int(any(each.differs for each in reviews))


def by_topic(reviews: Sequence[Review]) -> dict[Topic, list[tuple[Review, Finding]]]:
    """The findings of all the clusters, the gravest topic first."""
    found: dict[Topic, list[tuple[Review, Finding]]] = {topic: [] for topic in Topic}
    for each in reviews:
        for finding in each.findings:
            found[finding.topic].append((each, finding))
    return {topic: findings for topic, findings in found.items() if findings}


def by_importance(reviews: Sequence[Review]) -> list[tuple[Review, Entry]]:
    """The entries with fields to show. Changed objects come before new ones, in case a report is cut."""
    written = [(each, entry) for each in reviews for entry in each.written]
    return sorted(written, key=lambda pair: pair[1].change.before is None)


def _has_fields(change: Change) -> bool:
    is_held_update = change.action is Action.HELD and change.after is not None
    return is_held_update or change.action in (Action.CREATED, Action.CONFIGURED)


def _reading_order(change: Change) -> tuple[str, ...]:
    """By namespace and then by name, so that a site's objects stand together."""
    key = change.key
    return key.namespace or key.name, key.namespace, key.name, key.kind, key.group
