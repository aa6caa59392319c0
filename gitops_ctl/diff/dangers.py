"""What is worth a reviewer's attention in one change."""

from collections.abc import Iterator

from gitops_ctl.diff.access import access_changes
from gitops_ctl.diff.fields import Field
from gitops_ctl.diff.findings import Finding, Phrase, Topic, phrase
from gitops_ctl.diff.immutable import immutable_changes
from gitops_ctl.model import well_known
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Object
from gitops_ctl.prune.updates import shed_claims

_ROLLING_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
_TOPICS = {
    Action.FAILED: Topic.FAILED,
    Action.HELD: Topic.HELD,
    Action.PRUNED: Topic.DELETED,
    Action.ORPHANED: Topic.ORPHANED,
}


def dangers(change: Change, fields: list[Field], runs_again: bool = False) -> Iterator[Finding]:
    """`runs_again` is for a Job that the sync recreates whenever it changes."""
    subject = str(change.key)
    if topic := _TOPICS.get(change.action):
        if topic is Topic.DELETED and change.approval:
            topic = Topic.MAY_BE_HELD
        yield Finding(
            topic, subject, phrase("{}", change.detail) if change.detail else Phrase(), change.approval
        )
    if change.adopted:
        yield Finding(Topic.ADOPTED, subject)
    if change.action in (Action.CREATED, Action.CONFIGURED, Action.PRUNED):
        after = None if change.action is Action.PRUNED else change.after
        for words in access_changes(change.key, change.before, after, fields):
            yield Finding(Topic.ACCESS, subject, words)
    if change.action is Action.CONFIGURED and change.before and change.after:
        for claim in shed_claims(change.before, change.after):
            yield Finding(Topic.DELETED, str(claim), phrase("{} scales down", subject))
        names = list(immutable_changes(change.key, change.before, change.after))
        if runs_again:
            yield Finding(Topic.ORDER, subject, phrase("it runs again"))
        elif names or change.replaced:
            yield Finding(Topic.IMMUTABLE, subject, _immutable(names, change.after, change.replaced))
        if change.key.group == "apps" and change.key.kind in _ROLLING_KINDS and (why := _roll(fields)):
            yield Finding(Topic.ROLLS, subject, why)


def _immutable(names: list[str], after: Object, replaced: bool) -> Phrase:
    replaced = replaced or well_known.annotation(after, well_known.REPLACE) == "true"
    outcome = "it is deleted and created again" if replaced else "sync will refuse this"
    if not names:
        return phrase(outcome)
    return phrase(f"{{}} cannot change, so {outcome}", ", ".join(names))


def _roll(fields: list[Field]) -> Phrase | None:
    """Why a workload's pods are replaced, if they are."""
    template = [field for field in fields if field.under("spec", "template")]
    for field in template:
        if field.path[-1] == "image":
            return phrase("{} → {}", field.before, field.after)
    if any(well_known.CONFIG_DIGEST in str(field) for field in template):
        return phrase("a ConfigMap or Secret that it reads changes")
    return phrase("{} changes", template[0].name.removeprefix("spec.template.")) if template else None
