"""Reviews for programs."""

from collections.abc import Sequence

from gitops_ctl.diff.review import Entry, Review
from gitops_ctl.model.changes import Action
from gitops_ctl.model.identity import Object
from gitops_ctl.report.text import inert_json


def as_json(reviews: Sequence[Review], against: str) -> str:
    report = {
        "against": against,
        "differs": any(review.differs for review in reviews),
        "clusters": [_review(review) for review in reviews],
    }
    return inert_json(report).decode()


def _review(review: Review) -> Object:
    counts = review.counts
    return {
        "cluster": review.cluster,
        "summary": {action.value: counts[action] for action in Action if action is not Action.UNCHANGED},
        "notes": [note.worded() for note in review.notes],
        "findings": [
            {
                "topic": finding.topic.name.lower(),
                "subject": finding.subject,
                "message": finding.phrase.worded(),
                "approval": finding.approval,
            }
            for finding in review.findings
        ],
        "changes": [_entry(entry) for entry in review.entries],
    }


def _entry(entry: Entry) -> Object:
    change = entry.change
    return {
        "action": change.action.value,
        **change.key._asdict(),
        "remarks": entry.remarks,
        "fields": [
            {"path": field.name, "before": field.before, "after": field.after} for field in entry.fields
        ],
    }
