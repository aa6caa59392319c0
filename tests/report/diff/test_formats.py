"""Users' text stays text in every format, and Markdown fits a comment."""

import json
import random
import re

from click import unstyle
from markdown_it import MarkdownIt

from gitops_ctl.diff.findings import phrase
from gitops_ctl.diff.review import review
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Key
from gitops_ctl.report.diff.as_json import as_json
from gitops_ctl.report.diff.as_markdown import MOST_BYTES, as_markdown
from gitops_ctl.report.diff.as_text import as_text
from tests.support.specs import config_map, website

PIECES = [
    *("`", "``", "```", "~~~", "|", "\\", " ", "{}", "*", "\n", "\r", "\n\n", "\u2028", "\u202e", "\x1b[2J"),
    *(
        "@USER",
        "<b>USER</b>",
        "</details>",
        "<!--",
        "[USER](x)",
        "\n# USER",
        "\n::error::USER",
        "##[error]USER",
    ),
]


def awkward_reviews():
    rng = random.Random(1)
    for _ in range(150):
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 5)))
        new = config_map("shop", text, **{text: text, "kept": f"{text}\nnew"})
        changes = [
            Change(Key.of(new), Action.CONFIGURED, config_map("shop", text, kept=f"{text}\nold"), new),
            Change(Key.of(new), Action.CREATED, None, new),
            Change(Key.of(new), Action.HELD, detail=text, approval=text),
        ]
        yield text, [review(changes, cluster=text, approvals=[text], notes=[phrase("note {}", text)])]


def test_markdown_has_users_text_only_as_code():
    for text, reviews in awkward_reviews():
        blocks = MarkdownIt().parse(as_markdown(reviews, text))
        tokens = [token for block in blocks for token in block.children or [block]]
        prose = "".join(token.content for token in tokens if token.type not in ("code_inline", "fence"))
        assert not re.search(r"USER|[`~|\\]|<!--", prose), text
        assert prose.count("</details>") == 1
        assert [token.type for token in tokens].count("fence") == 2


def test_no_format_lets_users_text_command_a_terminal_or_a_runner():
    for text, reviews in awkward_reviews():
        for report in (as_text(reviews, text), as_markdown(reviews, text), as_json(reviews, text)):
            assert not re.search(r"(?m)^\s*::|##\[|\r|\x1b\[2J", report), text
        assert unstyle(as_text(reviews, text)).replace("\n", "").isprintable()
        assert json.loads(as_json(reviews, text))["against"] == text


def edited(number, value):
    before, after = config_map("shop", f"c{number}", key="old"), config_map("shop", f"c{number}", key=value)
    return Change(Key.of(after), Action.CONFIGURED, before, after)


def port_change():
    before, after = website("zoo", "last", port=80), website("zoo", "last", port=81)
    return Change(Key.of(after), Action.CONFIGURED, before, after)


def test_markdown_cuts_fields_before_dangers():
    report = as_markdown([review([*(edited(n, "語" * 200) for n in range(1000)), port_change()])], "HEAD")
    assert MOST_BYTES - 2000 < len(report.encode()) <= MOST_BYTES < 65_536
    assert "1,001 to change" in report
    assert "`Website/zoo/last`: `spec.port` cannot change" in report
    assert f"…and {1001 - report.count('```diff'):,} more" in report
    assert report.endswith("</details>")


def test_a_flood_of_one_danger_does_not_hide_another():
    deletions = [Change(Key("", "ConfigMap", "shop", f"c{number}"), Action.PRUNED) for number in range(5000)]
    report = as_markdown([review([*deletions, port_change()], cluster=name) for name in "ab"], "HEAD")
    assert len(report.encode()) <= MOST_BYTES
    assert "Deleted (10,000)" in report
    assert "`b`: `Website/zoo/last`: `spec.port` cannot change" in report
    assert "```diff" not in report


def test_one_huge_object_leaves_room_for_the_next():
    huge = [edited(1, "x\n" * 100_000), edited(2, "x" * 100_000), edited(3, f"{'語' * 500}\n" * 500)]
    report = as_markdown([review([*huge, edited(4, "small")])], "HEAD")
    assert len(report.encode()) <= MOST_BYTES
    assert "+ data.key: small" in report
