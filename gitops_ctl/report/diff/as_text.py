"""Reviews for a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from click import style

from gitops_ctl.diff.review import Review
from gitops_ctl.report.diff.lines import field_lines
from gitops_ctl.report.text import inert

_SIGN_COLOURS = {"+": "green", "-": "red", "~": "yellow"}


def as_text(reviews: Sequence[Review], against: str) -> str:
    """With colour codes, for `click.echo` to strip. Every cluster's dangers come before any field."""
    lines = [line for review in reviews for line in _overview(review, against)]
    lines += [line for review in reviews for line in _details(review)]
    return "\n".join(lines).rstrip("\n")


def _overview(review: Review, against: str) -> Iterator[str]:
    subject = f"Cluster {review.cluster}, against" if review.cluster else "Against"
    yield style(inert(f"{subject} {against}: {review.summary}"), bold=True)
    for note in review.notes:
        yield inert(f"Note: {note.worded()}")
    for topic, findings in groupby(review.findings, lambda finding: finding.topic):
        yield ""
        yield style(topic.value, bold=True, fg="red" if topic.is_grave else "yellow")
        yield from (inert(f"  ! {finding.worded()}") for finding in findings)
    yield ""


def _details(review: Review) -> Iterator[str]:
    for entry in review.written:
        remarks = [f"in {review.cluster}", *entry.remarks] if review.cluster else entry.remarks
        heading = style(inert(f"{entry.verb} {entry.change.key}"), bold=True)
        yield heading + inert("".join(f" ({remark})" for remark in remarks))
        for line in field_lines(entry.fields):
            yield style(f"  {line}", fg=_SIGN_COLOURS.get(line[0]))
        yield ""
