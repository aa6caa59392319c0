"""Reviews as one pull-request comment. Users' text appears only as code, where GitHub leaves it alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from gitops_ctl.diff.findings import Finding, Topic
from gitops_ctl.diff.review import Entry, Review, by_importance, by_topic
from gitops_ctl.report.diff.lines import field_lines
from gitops_ctl.report.text import inert

# GitHub takes 65,536 characters. This counts bytes, and leaves the rest for what a workflow adds.
MOST_BYTES = 63_000
_FRAME_BYTES = 200  # of a section's heading, and its line on what was cut
_FIRST_FEW = 10
_MOST_COLUMNS = 300
_MOST_BLOCK_BYTES = 8_000  # of one object, so that a large CRD does not crowd out the rest
_BACKTICKS = re.compile("`+")


@dataclass(slots=True)
class _Section:
    opening: str
    total: int
    items: Iterator[str]  # worded only while there is room
    closing: str = ""
    shown: list[str] = field(default_factory=list)

    def fill(self, room: int, most: int | None = None) -> int:
        """Take items until one does not fit, and return the room that is left."""
        for item in islice(self.items, most):
            size = len(item.encode()) + 1
            if size > room:
                self.items = iter(())
                break
            self.shown.append(item)
            room -= size
        return room

    def __str__(self) -> str:
        cut = self.total - len(self.shown)
        more = f"*…and {cut:,} more. `gitops-ctl diff` prints everything.*" if cut else ""
        return "\n\n".join(filter(None, (self.opening, "\n".join(self.shown), more, self.closing)))


def as_markdown(reviews: Sequence[Review], against: str) -> str:
    summaries = [line for review in reviews for line in _summary(review)]
    leading = [_Section(f"### Changes against {_code(against)}", len(summaries), iter(summaries))]
    leading += (_findings(topic, found) for topic, found in by_topic(reviews).items())
    details = _details(reviews)
    sections = [*leading, details] if details.total else leading

    # Every topic gets a few lines first: a thousand deletions must not hide the one change of access.
    room = MOST_BYTES - _FRAME_BYTES * len(sections) - len(leading[0].opening.encode())
    for section in leading:
        room = section.fill(room, _FIRST_FEW)
    for section in sections:
        room = section.fill(room)
        if len(section.shown) < section.total:
            break
    return "\n\n".join(map(str, sections))


def _summary(review: Review) -> Iterator[str]:
    yield f"- {_cluster(review)}**{review.summary}**"
    yield from (f"  - {note.worded(_code)}" for note in review.notes)


def _findings(topic: Topic, found: Sequence[tuple[Review, Finding]]) -> _Section:
    items = (f"- {_cluster(review)}{finding.worded(_code)}" for review, finding in found)
    return _Section(f"#### {topic.value} ({len(found):,})", len(found), items)


def _details(reviews: Sequence[Review]) -> _Section:
    written = by_importance(reviews)
    opening = f"<details{' open' if len(written) <= _FIRST_FEW else ''}><summary>Fields</summary>"
    return _Section(opening, len(written), (_entry(*pair) for pair in written), "</details>")


def _entry(review: Review, entry: Entry) -> str:
    remarks = "".join(f" ({remark})" for remark in entry.remarks)
    heading = f"{_cluster(review)}{entry.verb} {_code(str(entry.change.key))}{remarks}\n"
    lines, size = [], 0
    for line in map(_clipped, field_lines(entry.fields)):
        size += len(line.encode()) + 1
        if size > _MOST_BLOCK_BYTES:
            lines.append("| … cut here; gitops-ctl diff prints everything")
            break
        lines.append(line)
    # Every line starts with a sign, so none can close the fence.
    return "\n".join((heading, "```diff", *lines, "```\n")) if lines else heading


def _cluster(review: Review) -> str:
    return f"{_code(review.cluster)}: " if review.cluster else ""


def _code(text: str) -> str:
    text = _clipped(text) or " "
    ticks = "`" * (max(map(len, _BACKTICKS.findall(text)), default=0) + 1)
    return inert(f"`{text}`" if ticks == "`" else f"{ticks} {text} {ticks}")


def _clipped(text: str) -> str:
    return text if len(text) <= _MOST_COLUMNS else f"{text[:_MOST_COLUMNS]}…"
