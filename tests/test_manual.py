"""The manual must stay true: its guides run, and its links lead somewhere.

Each `sh` block in docs/guides/ is run, and must print the lines of the `text` block that follows it. There,
`...` stands for any text, and a run of spaces for any other. A command that must fail ends in `# exits N`.
Commands that need the reader's own cluster or registry go in a `bash` block, which is not run.
"""

import os
import re
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

from gitops_ctl.cli.reference import reference

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
# The other guides continue in the repo that start.md makes.
GUIDES = sorted((DOCS / "guides").glob("*.md"), key=lambda page: (page.name != "start.md", page.name))
PAGES = [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]


class Example(NamedTuple):
    commands: str
    shown: str

    @property
    def only_reads(self):
        return all(line.startswith("gitops-ctl status") for line in self.commands.splitlines())

    def lines_missing_from(self, printed):
        lines = [" ".join(line.split()) for line in printed.splitlines()]

        def is_printed(shown):
            pattern = ".*".join(map(re.escape, " ".join(shown.split()).split("...")))
            return any(re.fullmatch(pattern, line) for line in lines)

        return [line for line in self.shown.splitlines() if line and not is_printed(line)]


class Shell:
    """Runs blocks one by one as a reader would: each has the folder and variables that the last one left."""

    def __init__(self, folder):
        self._state = shlex.quote(str(folder / "state.sh"))
        self._env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        (folder / "state.sh").write_text(f"cd {shlex.quote(str(folder))}")

    def run(self, commands):
        commands = commands.replace(" && ", "\n")  # `bash -e` lets a failure before `&&` pass
        commands = re.sub(r"(?m)^(.+?) +# exits (\d)$", r"code=0; \1 || code=$?; test $code = \2", commands)
        script = f'. {self._state}\n{commands}{{ export -p; printf "cd %q" "$PWD"; }} > {self._state}'
        return subprocess.run(
            ["bash", "-ec", script],
            env=self._env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )


def examples(page):
    blocks = re.findall(r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", page.read_text(), re.DOTALL)
    return [Example(*block) for block in blocks]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text())


def anchors(page):
    """The ids that GitHub gives to the page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the project, as written, with its file and its anchor."""
    for link in re.findall(r"\]\((?!https?://)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page.resolve(), anchor


def test_the_reference_of_commands_is_current():
    assert (DOCS / "commands.md").read_text() == reference(), (
        "run: python -m gitops_ctl.cli.reference > docs/commands.md"
    )


def test_each_link_leads_to_a_file_and_a_heading_that_exist():
    broken = [
        f"{page.relative_to(ROOT)}: {link}"
        for page in PAGES
        for link, target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_every_page():
    linked = {target for _, target, _ in links(ROOT / "README.md")}
    assert {page.resolve() for page in PAGES if page.name != "README.md"} - linked == set()


@pytest.mark.parametrize("guide", GUIDES, ids=lambda page: page.stem)
def test_a_guide_opens_with_an_example_that_is_run_and_shows_its_output(guide):
    assert re.search(r"```(\w*)", guide.read_text())[1] == "sh"
    assert any(example.shown for example in examples(guide))


def test_the_guides_run_and_print_what_they_show(cli, eventually, tmp_path):
    shell = Shell(tmp_path)

    def check(guide, example):
        done = shell.run(example.commands)
        missing = example.lines_missing_from(done.stdout)
        assert (done.returncode, missing) == (0, []), (
            f"{guide.name}:\n{example.commands}\n{done.stdout}{done.stderr}"
        )
        return True

    try:
        for guide in GUIDES:
            for example in examples(guide):
                if example.only_reads:  # the cluster may not have got there yet
                    eventually(partial(check, guide, example))
                else:
                    check(guide, example)
            assert shell.run("git status --porcelain\n").stdout == "", f"{guide.name} leaves changes behind"
    finally:
        cli("sandbox", "down")
