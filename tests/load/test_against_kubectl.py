"""kubectl is the reference for what YAML means, in both directions."""

import json
import random
import subprocess

import pytest
import yaml

from gitops_ctl.yamlio.writer import dump
from gitops_ctl.yamlio.yaml_file import YamlFile

HEAD = {"apiVersion": "example.com/v1", "kind": "Probe", "metadata": {"name": "probe"}}
WORDS = "y Y n N yes yEs NO on On oN Off true TRUE tRue null Null nULL ~ = << 1e3 0o7 08 1234e56 1:30".split()  # noqa: SIM905
WORDS += [
    "2024-01-01",
    "2024-1-1 10:00:00",
    "1.5e400",
    "0b-1",
    "0x" + "f" * 16,
    "0x1" + "f" * 16,
    "0" + "7" * 22,
]
WORDS += [str(sign * 2**power + step) for sign in (1, -1) for power in (53, 63, 64) for step in (-1, 0)]
NUMERIC = [*"0011789", *"+-._eE:", "0x", "0o", "0b", "0X", "f", "00", "."]
AWKWARD = [
    *" \n\n\t\r#:-'\"\\{[&*!|>%@`,?aé😀\x00\x1b\x7f\x85\xa0\u2028\u2029\ufeff",
    "---",
    "...",
    ": ",
    " #",
]


def soup(seed, pieces, count):
    rng = random.Random(seed)
    return ["".join(rng.choices(pieces, k=rng.randint(1, 6))) for _ in range(count)]


@pytest.fixture
def kubectl_reads(tools):
    def run(text):
        command = ["kubectl", "annotate", "--local", "-f", "-", "-o", "json", "seen=yes"]
        done = subprocess.run(command, input=text.encode(), capture_output=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["spec"]

    return run


def we_read(text):
    return YamlFile("a.yaml", text.encode()).documents()[0]["spec"]


def comparable(value):
    """Past 2**53, kubectl prints a float as digits."""
    return repr(float(value)) if type(value) in (int, float) and abs(value) > 2**53 else repr(value)


def test_unquoted_scalars_are_read_as_kubectl_reads_them(kubectl_reads):
    scalars = sorted({each for each in WORDS + soup(1, NUMERIC, 30_000) if each != "-" and each[-1] != ":"})
    text = dump([HEAD]) + "spec:\n" + "".join(f"- {each}\n" for each in scalars)
    ours, theirs = we_read(text), kubectl_reads(text)
    assert {type(each) for each in ours} == {str, int, float, bool, type(None)}
    rows = zip(scalars, map(comparable, ours), map(comparable, theirs), strict=True)
    assert [row for row in rows if row[1] != row[2]] == []


@pytest.mark.parametrize(
    "spec",
    [
        "{8080: a, 0x10: b, on: c, 1.5: d, 2024-01-01: e, 'no': f, '<<': g}",
        "[&a {x: 1, z: 1}, &b {x: 3, w: 3}, {x: 2, <<: *a}, {<<: *a, x: 2}, {<<: [*a, *b]}]",
        "{<<: {x: 1, z: 1}, !!merge <<: {x: 3}}",
        "[&a 1, &a 2, *a, !!str 1, !!int '1', !!float 1, !!bool 'yes', !!binary aGk=, !!null '']",
        "|\n  no final newline",
        ">-\r\n  folded\r\n  text\r\n\r\n  more\r\n",
    ],
)
def test_keys_merges_tags_and_blocks_are_read_as_kubectl_reads_them(kubectl_reads, spec):
    text = f"{dump([HEAD])}spec: {spec}"
    assert we_read(text) == kubectl_reads(text)


def test_what_we_write_comes_back_unchanged_from_kubectl_and_other_readers(kubectl_reads):
    strings = [
        "",
        ".inf",
        "-.INF",
        ".NaN",
        "long " * 99,
        *WORDS,
        *soup(2, NUMERIC, 6000),
        *soup(3, AWKWARD, 6000),
    ]
    spec = {
        "keys": dict.fromkeys(strings, 1),
        "others": [True, 1, 0, False, None, 0.5, -1e-7, 1e21, 2**63 - 1, {}, []],
        "values": strings,
    }
    text = dump([{**HEAD, "spec": spec}])
    for found in (kubectl_reads(text), we_read(text), yaml.load(text, yaml.CSafeLoader)["spec"]):
        assert [row for row in zip(strings, found["values"], strict=True) if row[0] != row[1]] == []
        assert found["keys"].keys() == spec["keys"].keys()
        assert repr(found["others"]) == repr(spec["others"])


def test_the_written_form_is_fixed():
    first = {"z": ["1234e56", "10.0.0.1", 1], "a": {"script": "one\ntwo\n", "gap": "x\n\n", "text": "é: x"}}
    assert dump([first, {"b": {}}]) == (
        "a:\n  gap: \"x\\n\\n\"\n  script: |\n    one\n    two\n  text: 'é: x'\n"
        'z:\n- "1234e56"\n- 10.0.0.1\n- 1\n---\nb: {}\n'
    )
    assert dump([]) == ""
