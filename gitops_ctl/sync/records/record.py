"""A part's next record, from its last one and what the sync knows now."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gitops_ctl.api.app_status import MOST_ISSUES, AppRecord, HistoryEntry, Issue, Outcome
from gitops_ctl.api.suspension import LONGEST_REASON
from gitops_ctl.apply.health import Health
from gitops_ctl.config.settings import SETTINGS_FILE
from gitops_ctl.git.history import CommitInfo
from gitops_ctl.model.builtin import JOB
from gitops_ctl.model.changes import Action
from gitops_ctl.model.diagnostics import Diagnostic
from gitops_ctl.model.identity import Key
from gitops_ctl.sync.records.attribution import Commits
from gitops_ctl.sync.records.file_index import recorded_files
from gitops_ctl.sync.records.history import Changes, with_changes, with_commits
from gitops_ctl.sync.records.layout import Layout
from gitops_ctl.sync.records.outcome import as_text, outcome_of
from gitops_ctl.sync.records.parts import HOME, Contents, Issues, Part, file_digest, shown_in

_MOST_FILES = 1000
_REFUSED = "the whole commit is refused, so nothing of it is applied"


class Facts(NamedTuple):
    part: Part
    issues: Issues
    changes: Changes
    unready: Mapping[Key, Health] | None  # None in a process that does not follow health
    suspended: list[Issue]  # by the platform
    sync_suspension: str | None
    is_new_commit: bool
    is_app_changed: bool  # by the present commit


def next_record(before: AppRecord, facts: Facts, layout: Layout, commits: Commits) -> AppRecord:
    part, issues = facts.part, facts.issues
    app, contents = layout.app(part.app), layout.contents.get(part) or Contents()
    limited = part.namespace in (app.namespaces or ()) if app else before.limited
    history = _history(before, facts, layout, commits)
    outcome, message = outcome_of(issues, facts.unready, (history[0].outcome, history[0].message))
    message = shown_in(part.namespace, message, (app.namespaces or ()) if app else ())
    history[0] = replace(history[0], outcome=outcome.value, message=message)
    if suspension := (facts.sync_suspension or "")[:LONGEST_REASON]:
        outcome, message = Outcome.SUSPENDED, f"the whole sync is suspended: {suspension}"

    inside = [key for key in contents.declared if key.namespace == part.namespace]
    hooks = layout.snapshot.order.hooks if layout.snapshot else ()
    lists = {
        "errors": issues.errors,
        "held": issues.held,
        "waiting": [*issues.suspended_changes, *issues.waiting],
        "suspended": facts.suspended,
    }
    counts = {name: len(listed) for name, listed in lists.items()}
    counts |= {
        "declared": len(inside),
        "transient": sum(key.group_kind == JOB or key in hooks for key in inside),
    }
    kinds = {str(kind) for kind in {key.group_kind for key in inside} | issues.kinds}
    # An unreadable file declares nothing, while its objects stay.
    broken = {file_digest(each.position.rsplit(":", 2)[0]) for each in issues.errors}
    files = contents.file_digests | broken.intersection(recorded_files(before))
    return replace(
        before,
        limited=limited,
        path=contents.folder if app else before.path,
        revision=history[0].revision,
        outcome=outcome.value,
        message=message,
        suspension=suspension,
        counts={name: count for name, count in counts.items() if count},
        kinds=sorted(kinds.union(before.kinds if issues.errors else ())),
        files="".join(sorted(files)[:_MOST_FILES]),
        history=history,
        **{name: listed[:MOST_ISSUES] for name, listed in lists.items()},
    )


def _history(before: AppRecord, facts: Facts, layout: Layout, commits: Commits) -> list[HistoryEntry]:
    part, changes, contents = facts.part, facts.changes, layout.contents.get(facts.part)
    last = before.history[0] if before.history else HistoryEntry()
    was_complete = last.outcome == Outcome.HEALTHY or (
        facts.unready is None and last.outcome == Outcome.APPLIED
    )
    if was_complete and not facts.is_new_commit:  # a process that has just started does not know it for drift
        changes = changes.without(Action.CREATED)
    makers = layout.files_behind(changes.actions)

    def concerns(commit: CommitInfo) -> bool:
        footprint = layout.files.footprint(commit)
        return part in footprint.parts or any(path in footprint.paths for path in makers)

    now, earlier = _subjects(facts.issues.all()), _subjects([*before.errors, *before.held, *before.waiting])
    has_news = bool(changes.actions) or now[:MOST_ISSUES] != earlier[:MOST_ISSUES]
    new: list[HistoryEntry] = []
    if not before.history:
        new = commits.since("", lambda commit: part.namespace == HOME or concerns(commit)) or [
            commits.unnamed()
        ]
    elif contents and contents.folder and facts.is_app_changed:
        new = commits.since(last.revision, concerns)
    elif facts.is_new_commit and (has_news or now):
        new = commits.new(concerns)
    if not new and facts.is_new_commit and has_news:
        new = commits.new(lambda commit: layout.files.footprint(commit).is_common)[:1]
    if not new and changes.actions:  # they come late, as in a staged rollout
        new = commits.since(last.revision, concerns)[:1]
    newest, *older = with_commits(before.history, new)
    return [with_changes(newest, changes), *older]


def _subjects(issues: Sequence[Issue]) -> list[str]:
    return [each.object or each.position.rsplit(":", 2)[0] for each in issues]


def refused_record(
    before: AppRecord, part: Part, new: Sequence[HistoryEntry], cause: Diagnostic
) -> AppRecord:
    """For a part whose files are changed by a commit that is refused as a whole."""
    file = cause.position.file
    if part.namespace == HOME or f"/{part.namespace}/" in file:
        issue = Issue(f"{_REFUSED}: {shown_in(part.namespace, cause.message)}", position=str(cause.position))
    else:  # the cause may name another team
        issue = Issue(f"{_REFUSED}; ask the platform", position=str(cause.position) * (file == SETTINGS_FILE))
    verdict = {"outcome": Outcome.FAILED.value, "message": as_text(issue)}
    newest, *older = with_commits(before.history, new)
    return replace(
        before,
        revision=newest.revision,
        errors=[issue],
        counts={**before.counts, "errors": 1},
        history=[replace(newest, **verdict), *older],
        **verdict,
    )
