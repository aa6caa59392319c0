from base64 import b64encode

import pytest

from gitops_ctl.model.redaction import masked, masked_for, one_line, secret_values, without_credentials


def secret(**fields):
    return {"apiVersion": "v1", "kind": "Secret", **fields}


def test_a_secrets_values_are_found_as_stored_and_as_plain_text():
    stored = b64encode(b"hunter2").decode()
    assert set(secret_values(secret(data={"a": stored}))) == {stored, "hunter2"}
    assert set(secret_values(secret(stringData={"a": "hunter2"}))) == {stored, "hunter2"}


def test_base64_wrapped_over_lines_is_decoded_as_the_server_would():
    assert "hunter2" in secret_values(secret(data={"a": "aHVu\ndGVyMg==\n"}))


def test_binary_and_malformed_secrets_do_not_crash():
    assert set(secret_values(secret(data={"a": "/w==", "b": "é!"}, stringData=None))) == {"/w==", "é!"}


def test_other_objects_have_no_secret_values():
    assert list(secret_values({**secret(data={"a": "b"}), "kind": "ConfigMap"})) == []
    assert list(secret_values(None)) == []


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("a.c+", "a.c+"),
        ("hunter2\n", "hunter2"),
        ('say "hi"\nthere', r"say \"hi\"\nthere"),
        ("a<b>&c", r"a\u003cb\u003e\u0026c"),  # Go's JSON encoder
        ("pässword", r"p\u00e4ssword"),
    ],
)
def test_a_value_is_masked_however_it_is_quoted(value, shown):
    assert masked(f"bad value [{shown}] here", [value]) == "bad value [***] here"


def test_values_that_contain_or_overlap_each_other_leave_nothing_behind():
    assert masked("[abcdef]", ["abc", "abcdef"]) == "[***]"
    assert masked("[abcdef]", ["abcd", "cdef"]) == "[***]"


def test_empty_values_mask_nothing():
    assert masked("some text", ["", " ", "\n"]) == "some text"


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("https://me:token@example.com/a.git", "https://***@example.com/a.git"),
        ("'https://me:p@ss@example.com' failed", "'https://***@example.com' failed"),
        ("https://me:ab/cd+ef@example.com/a.git", "https://***@example.com/a.git"),
        ("https://example.com/a@v1 by me@example.com", "https://example.com/a@v1 by me@example.com"),
        ("https://example.com:8443/a@v1", "https://example.com:8443/a@v1"),
    ],
)
def test_a_urls_credentials_are_masked(text, safe):
    assert without_credentials(text) == safe


def test_control_characters_become_escapes_and_other_text_stays():
    assert one_line("é\n\x1b[31m\u202e") == r"é\n\x1b[31m\u202e"


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("it has long-value in it", "it has *** in it"),
        ('containers[1]: "1" is not in production', 'containers[1]: "***" is not in production'),
        ("the pin is 42, not 1420", "the pin is ***, not 1420"),
        (
            'Invalid value: {"a":{"b":"}"},"c":2}: field is immutable',
            "Invalid value: {...}: field is immutable",
        ),
        ('Invalid value: core.Pod{Spec:core.Spec{Args:"x"}}: no', "Invalid value: core.Pod{...}: no"),
        ('Invalid value: [{"a":{"b":2}},{"a":{"b":3}}]: no', "Invalid value: [{...}]: no"),
        ('Invalid value: {"app":"web"}: no match', 'Invalid value: {"app":"web"}: no match'),
    ],
)
def test_the_servers_text_loses_private_values_and_keeps_its_meaning(said, shown):
    env = [{"name": "A", "value": value} for value in ("long-value", "1", "production")]
    pod = {"metadata": {"namespace": "production"}, "spec": {"containers": [{"env": env}]}}
    assert masked_for(said, pod, None, secret(stringData={"pin": "42"})) == shown
