import json

import pytest

from gitops_ctl.model.diagnostics import InvalidRepo
from gitops_ctl.yamlio.reader import MAX_DEPTH
from gitops_ctl.yamlio.yaml_file import YamlFile
from tests.load.reading import SITE


def read(text, path="a.yaml"):
    return [
        each
        for each in YamlFile(path, text if isinstance(text, bytes) else text.encode()).documents()
        if each
    ]


def refusal(text):
    with pytest.raises(InvalidRepo) as raised:
        read(text)
    (diagnostic,) = raised.value.diagnostics
    return diagnostic


def test_scalars_mean_what_they_mean_to_kubectl():
    found = read("[no, y, on, 0644, 0o644, 1e3, 1_000, 08, 0x1f]")[0]
    assert json.dumps(found) == "[false, true, true, 420, 420, 1000, 1000, 8, 31]"
    strings = ["1:30", "2024-01-01", "2024-01-01T10:00:00Z", "="]
    assert read(f"[{', '.join(strings)}]") == [strings]


WITH_BLOCK = SITE + "note: |\n  café\n  two\n"


@pytest.mark.parametrize(
    "saved",
    [
        WITH_BLOCK.encode("utf-8-sig"),
        WITH_BLOCK.replace("\n", "\r\n").encode(),
        WITH_BLOCK.replace("\n", "\r\n").encode("utf-16"),
        b"\xfe\xff" + WITH_BLOCK.encode("utf-16-be"),
        WITH_BLOCK.rstrip("\n"),
        f"---\n# nothing\n---\n{WITH_BLOCK}...\n---\n",
        b"# joined\n---\n" + WITH_BLOCK.encode("utf-8-sig"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert read(saved) == read(WITH_BLOCK)
    assert read(saved)[0]["note"] == "café\ntwo\n"


def test_json_keeps_what_yaml_would_refuse_or_fold():
    data = {"text": "😀 \\ud83d\\ude00 \x85 \u2028 \x7f /", "number": 1e21}
    for text in (json.dumps(data, indent="\t"), json.dumps(data, ensure_ascii=False).replace("/", "\\/")):
        assert read(text, "a.JSON") == [data]


def test_an_alias_is_a_copy():
    (found,) = read("a: &x {b: [1]}\nc: *x")
    assert found["a"] == found["c"]
    assert found["a"]["b"] is not found["c"]["b"]


def test_a_duplicate_key_names_both_places():
    assert "a.yaml:9:3: duplicate key, first set at a.yaml:8:3" in str(refusal(SITE + "  replicas: 3\n"))
    assert "duplicate key" in refusal("on: 1\n'true': 2").message


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a:\n\tb: 1", 2, "indent with spaces"),
        ("a:\n  b: 1\n\tc: 1", 3, "indent with spaces"),
        ("a:\n\xa0\xa0b: 1", 2, "non-breaking"),
        ("a: 1\nb: {{ .Values.b }}", 2, "placeholder"),
        ("a: 1\n{{- if .x }}\nb: 1", 2, "placeholder"),
        ("a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2", 2, "merge conflict"),
        ("a: 1\nb:2\nc: 3", 2, "space after the colon"),
        ('a: "open\nb: 1\nc: 2', 1, "close the quote"),
        ("a:\xa0b\nc: 1", 1, "non-breaking"),
        ('{\n// note\n"a": 1}', 2, "no comments"),
        ("a: b: c", 1, "quote a value"),
        ('a: "C:\\dir"', 1, "backslash"),
        ("a: *.example.com", 1, "invalid YAML"),
        ("a: &x [*x]", 1, "alias"),
        ("a: !Ref b", 1, "tag"),
        ("a: .inf", 1, "quotes"),
        ("1.10: a", 1, "quotes"),
        ("a: 1\nb: café".encode("cp1252"), 2, "UTF-8"),
        ("a: 1".encode("utf-16-le"), 1, "UTF-8"),
    ],
)
def test_a_slip_is_named_at_its_line(text, line, words):
    diagnostic = refusal(text)
    assert diagnostic.position.line == line
    assert words in str(diagnostic)


@pytest.mark.parametrize("opener", ["[", "{a: ", "- ", "? "])
def test_nesting_past_the_limit_is_refused(opener):
    assert "limit of 128 levels" in refusal(opener * 1_000_000).message


def test_nesting_up_to_the_limit_is_read_and_aliases_cannot_add_to_it():
    deepest = "[" * (MAX_DEPTH - 1) + "]" * (MAX_DEPTH - 1)
    assert read(f"a: &x {deepest}\nb: *x")[0]["b"] == json.loads(deepest)
    assert "levels" in refusal(f"a: &x {deepest}\nb: [*x]").message


@pytest.mark.parametrize(
    "bomb",
    [
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
        f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 100}]",
        f"a: &a {{? {'x' * 2**20} : 1}}\nb: [{'{<<: *a}, ' * 100}]",
    ],
    ids=["laughs", "text", "keys"],
)
def test_alias_expansion_past_the_limit_is_refused(bomb):
    assert "aliases expand" in refusal(bomb).message


def test_a_field_is_located_through_lists_aliases_and_merges():
    source = YamlFile(
        "a.yaml", b"\xef\xbb\xbfx: 1\r\n---\r\nbase: &b {on: 1}\r\nitems:\r\n- <<: *b\r\n  own: 2\r\n"
    )
    assert source.position((0, "x"))[1:] == (1, 4)
    assert source.position((1, "items", 0, "own"))[1:] == (6, 8)
    assert source.position((1, "items", 0, "true"))[1:] == (3, 15)
    assert source.position((1, "items", 7, "absent"))[1:] == (4, 1)
