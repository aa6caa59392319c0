"""Which random values of a chart stay, as a pure decision."""

from datetime import UTC, datetime

import pytest

from gitops_ctl.model.identity import Key
from gitops_ctl.sync.random_values.fields import random_fields
from gitops_ctl.sync.random_values.kept_values import Refused, decide

KEY = Key("", "ConfigMap", "shop", "a")
R = "xxrandomxx"


def salted(password):
    return f"xxsaltedxx{password.encode().hex()}"


def run(fields, stored=None, live=None):
    """`fields` has each one's template and fresh value. Returns the values, and what to store."""
    template, fresh = ({"data": {name: pair[side] for name, pair in fields.items()}} for side in (0, 1))
    found = list(random_fields(KEY, template, fresh))
    values, kept = decide(
        found, {KEY: template}, stored or {}, {KEY: live and {"data": live}}, datetime.now(UTC)
    )
    return {field.path[-1]: values[field.name] for field in found}, kept


def filled(template, *values):
    return template, template.replace(R, "{}").format(*values)


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (f"level=debug\nuser={R}\npass={R}\n", "level=debug\nuser=first1\npass=second\n"),
        (f"pass={R}\nuser={R}\n", "pass=second\nuser=first1\n"),
        (f"user={R}\n", "user=first1\n"),
        (f"token={R}\nuser={R}\npass={R}\n", "token=fresh1\nuser=first1\npass=second\n"),
    ],
)
def test_a_change_beside_random_values_is_applied_and_they_stay(after, expected):
    before = filled(f"level=info\nuser={R}\npass={R}\n", "first1", "second")
    change = {"file": filled(after, "fresh1", "fresh2", "fresh3")}
    assert run(change, stored=run({"file": before})[1])[0] == {"file": expected}
    if "token" not in after:
        assert run(change, live={"file": before[1]})[0] == {"file": expected}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (filled(f"a={R} b={R}", "first1", "second"), filled(f"c={R} d={R}", "fresh1", "fresh2")),
        (filled(f"a={R}\na={R}", "first1", "second"), filled(f"a={R}\na={R}\na={R}", "x", "y", "z")),
        (("digest of one thing", "1f"), ("digest of another", "2e")),
    ],
)
def test_a_change_that_cannot_keep_them_is_refused(before, after):
    with pytest.raises(Refused, match=r"ConfigMap/shop/a data\.file"):
        run({"file": after}, stored=run({"file": before})[1])


def test_adopting_never_takes_removed_text_for_part_of_a_random_value():
    assert run({"a": (R, "fresh1")}, live={"a": "chosen by hand!"})[0] == {"a": "chosen by hand!"}
    with pytest.raises(Refused):
        run({"url": filled(f"db?pass={R}", "fresh1")}, live={"url": "db?pass=first1&ssl=off"})


def test_a_new_field_gets_the_value_that_its_twin_keeps():
    stored = run({"password": (R, "first1")})[1]
    values, _ = run({"password": (R, "fresh1"), "url": filled(f"app:{R}@db", "fresh1")}, stored)
    assert values == {"password": "first1", "url": "app:first1@db"}


def test_a_salted_hash_changes_with_its_password_only():
    stored = run({"auth": (f"me:{salted('a')}", "me:$2a$one")})[1]
    assert run({"auth": (f"me:{salted('a')}", "me:$2a$two")}, stored)[0] == {"auth": "me:$2a$one"}
    assert run({"auth": (f"me:{salted('b')}", "me:$2a$two")}, stored)[0] == {"auth": "me:$2a$two"}
    with pytest.raises(Refused, match="hash of a random value"):
        run({"password": (R, "fresh1"), "auth": (salted(R), "$2a$two")}, run({"password": (R, "first1")})[1])


@pytest.mark.parametrize(("level", "checksum"), [("info", "live"), ("debug", "fresh")])
def test_adopting_rolls_the_pods_only_for_a_real_change(level, checksum):
    def obj(checksum, auth, level):
        return {"metadata": {"annotations": {"checksum": checksum}}, "data": {"auth": auth, "level": level}}

    body = obj("probed", salted("a"), level)
    fields = list(random_fields(KEY, body, obj("fresh", "$2a$two", level)))
    live = {KEY: obj("live", "$2a$one", "info")}
    assert decide(fields, {KEY: body}, {}, live, datetime.now(UTC)).values[fields[0].name] == checksum
