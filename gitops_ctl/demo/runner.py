"""The demo's environment: a sandbox, a copy of the example, and commands whose results are checked."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import msgspec

from gitops_ctl.config.settings import SETTINGS_FILE
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Object
from gitops_ctl.sandbox import binaries
from gitops_ctl.sandbox.control_plane import Sandbox
from gitops_ctl.sandbox.processes import children_in, kill_tree

_TIMEOUT_SECONDS = 120


class StepFailed(Exception):
    """A command or a check of the demo did not give the expected result."""


@contextmanager
def open_demo() -> Iterator["Demo"]:
    # A wheel carries the example beside this file. In a checkout, the example is the project's own specs.
    packaged = Path(__file__).with_name("example")
    example = packaged if packaged.is_dir() else Path(__file__).parents[2]
    with TemporaryDirectory(prefix="gitops-ctl-demo-") as scratch:
        repo = Path(scratch, "example")
        shutil.copytree(example / "specs", repo / "specs")
        shutil.copy(example / SETTINGS_FILE, repo)
        with Sandbox(Path(scratch, "sandbox")).running(pods=False) as sandbox:
            try:
                yield Demo(sandbox, repo)
            finally:
                _kill_commands(repo)


def _kill_commands(repo: Path) -> None:
    """Ends an interrupted command with all that it started. It may be too new to have a Popen yet."""
    for command in children_in(repo):
        kill_tree(command)


class Demo:
    def __init__(self, sandbox: Sandbox, repo: Path) -> None:
        self.sandbox = sandbox
        self.repo = repo
        if (kubectl := sandbox.kubectl) is None:
            raise Fatal("the demo needs kubectl: put it on PATH")
        self._programs = {"gitops-ctl": [sys.executable, "-P", "-m", "gitops_ctl"], "kubectl": [str(kubectl)]}
        # The demo's commands must not see the user's cluster, Git hooks or signing key.
        dropped = ("GIT_", "GITHUB_", "KUBE")
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(dropped)} | {
            "KUBECONFIG": str(sandbox.kubeconfig),
            "KUBECACHEDIR": str(sandbox.folder / "kubectl"),
            "KUBERC": "off",
            binaries.CACHE_VARIABLE: str(repo.with_name("cache")),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            **{f"GIT_{who}_NAME": "demo" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "demo@example.com" for who in ("AUTHOR", "COMMITTER")},
        }
        if not os.environ.get(binaries.BIN_VARIABLE):  # with that variable, nothing may be downloaded
            self._env["PATH"] = f"{binaries.fetch(binaries.TOOLS)}{os.pathsep}{os.environ['PATH']}"
        self._steps = 0
        self.run("git init --quiet --template=", shown=False)

    def step(self, title: str) -> None:
        self._steps += 1
        click.secho(f"\n{self._steps}. {title}", bold=True)

    def run(self, command: str, *, code: int = 0, shown: bool = True, stdin: str = "") -> str:
        """Runs a command that must exit with `code`. Returns its standard output and error together."""
        if shown:
            click.secho(f"$ {command}", fg="cyan")
        # On Ctrl-C `subprocess.run` would kill only the command, and leave its children running.
        with subprocess.Popen(
            self._arguments(command),
            cwd=self.repo,
            env=self._env | {"TMPDIR": str(self.repo.parent)},  # a killed command leaves its temporary files
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            output, _ = process.communicate(stdin)
        if shown or process.returncode != code:
            click.echo("".join(f"  {line}\n" for line in output.splitlines()), nl=False)
        if process.returncode != code:
            raise StepFailed(f"`{command}` exited with {process.returncode}, not {code}")
        return output

    @contextmanager
    def in_background(self, command: str, *, shown: bool = True) -> Iterator["subprocess.Popen[bytes]"]:
        """Runs a command for a `with` block."""
        click.secho(f"$ {command} &", fg="cyan")
        output = None if shown else subprocess.DEVNULL
        with subprocess.Popen(
            self._arguments(command),
            cwd=self.repo,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        ) as process:
            try:
                yield process
            finally:
                process.terminate()  # not its descendants: `ui --open` may have started the user's browser
                process.wait()

    def _arguments(self, command: str) -> list[str]:
        program, *arguments = shlex.split(command)
        return [*self._programs.get(program, [program]), *arguments]

    def write(self, path: str, text: str) -> None:
        (self.repo / path).parent.mkdir(exist_ok=True)
        (self.repo / path).write_text(text)

    def edit(self, path: str, old: str, new: str) -> None:
        file = self.repo / path
        if old not in file.read_text():
            raise StepFailed(f"{path} has no `{old}`")
        file.write_text(file.read_text().replace(old, new))
        click.secho(f"# in {path}, {old!r} becomes {new!r}", dim=True)

    def commit(self, message: str) -> None:
        for command in ("gitops-ctl render", "git add --all", shlex.join(["git", "commit", "-m", message])):
            self.run(command, shown=False)
        click.secho(f"# rendered and committed: {message}", dim=True)

    def get(self, what: str) -> Object:
        """The result of `kubectl get WHAT`, or an empty dict if nothing is found."""
        text = self.run(f"kubectl get {what} --ignore-not-found -o json", shown=False)
        return msgspec.json.decode(text or "{}", type=dict)

    def check(self, claim: str, holds: object) -> None:
        if not holds:
            raise StepFailed(f"check failed: {claim}")
        click.secho(f"ok: {claim}", fg="green")

    def wait(self, claim: str, holds: Callable[[], object]) -> None:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not (verdict := holds()) and time.monotonic() < deadline:
            time.sleep(0.2)
        self.check(claim, verdict)
