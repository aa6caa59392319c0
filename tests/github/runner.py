"""Runs the steps of a composite action as GitHub's runner does, and stands in for its comment API."""

import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml

ACTION = Path(__file__).parents[2] / ".github/actions/check"
DEFINITION = yaml.safe_load((ACTION / "action.yml").read_text())
TOKEN = "a-token-for-this-test"


def evaluate(expression, context):
    """The few forms of expression that the action uses."""
    if "||" in expression:
        return next(filter(None, (evaluate(part, context) for part in expression.split("||"))), "")
    if "&&" in expression:
        return all(evaluate(part, context) for part in expression.split("&&"))
    if "==" in expression:
        left, right = expression.split("==")
        return evaluate(left, context) == right.strip(" '")
    name = expression.strip()
    assert re.fullmatch(r"[\w.-]+|!cancelled\(\)", name), name
    return name == "!cancelled()" or context.get(name, "")


@dataclass
class Job:
    workspace: Path
    temp: Path
    env: dict
    context: dict
    python: str = sys.executable  # what setup-python finds
    log: str = ""
    failed: bool = False
    summary: str = field(default="", repr=False)

    def run(self, steps):
        for step in steps:
            if "uses" in step:
                assert step["uses"].startswith("actions/setup-python@")
                self.context[f"steps.{step['id']}.outputs.python-path"] = self.python
            elif evaluate(step["if"][3:-2], self.context) if "if" in step else not self.failed:
                self._script(step)
        return self

    def _script(self, step):
        folder = Path(tempfile.mkdtemp(dir=self.temp))
        output, summary = folder / "output", folder / "summary"
        output.touch()
        summary.touch()
        env = {
            **os.environ,
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": ACTION,
            "GITHUB_WORKSPACE": self.workspace,
            "GITHUB_OUTPUT": output,
            "GITHUB_STEP_SUMMARY": summary,
            "RUNNER_TEMP": self.temp,
            **self.env,
            **{name: evaluate(value[3:-2], self.context) for name, value in step["env"].items()},
        }
        done = subprocess.run(
            [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=self.workspace,
            env={name: str(value) for name, value in env.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.log += done.stdout
        self.failed |= done.returncode != 0
        self.summary += summary.read_text()
        for line in output.read_text().splitlines():
            name, _, value = line.partition("=")
            self.context[f"steps.{step['id']}.outputs.{name}"] = value


class GitHub(HTTPServer):
    """The comments of pull request 7 in team/repo."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.comments = []
        self.read_only = False

    def add(self, login, body):
        self.comments.append({"id": len(self.comments), "user": {"login": login}, "body": body})
        return self.comments[-1]


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        status, result = self.route(json.loads(body or "{}"))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(result).encode())

    do_GET = do_POST = do_PATCH = answer

    def route(self, payload):
        url, github = urlsplit(self.path), self.server
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {}
        if github.read_only and self.command != "GET":
            return 403, {}
        match self.command, url.path.removeprefix("/repos/team/repo/issues/").split("/"):
            case "GET", ["7", "comments"]:
                size, page = (int(parse_qs(url.query)[name][0]) for name in ("per_page", "page"))
                return 200, github.comments[size * (page - 1) : size * page]
            case "POST", ["7", "comments"]:
                return 201, github.add("github-actions[bot]", payload["body"])
            case "PATCH", ["comments", number]:
                github.comments[int(number)].update(payload)
                return 200, {}
        return 404, {}

    def log_message(self, *_):
        pass
