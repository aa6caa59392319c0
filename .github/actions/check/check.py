"""Run the offline checks and the diff, and write the report. Differences pass; errors fail."""

import os
import re
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

DIRECTORY = os.environ["DIRECTORY"]
TOOL = [sys.executable, "-I", "-m", "gitops_ctl", "-C", DIRECTORY]


class Failed(Exception):
    """What to tell the reviewer, in our own words only."""


def main():
    if os.environ["GITHUB_EVENT_NAME"] == "pull_request_target":
        sys.exit(
            "::error::Run this check on pull_request: pull_request_target does not check out the change."
        )
    failures, changes, differs = [], "", False
    try:
        base = merge_base()
        if any(map(has_charts_or_overlays, filter(None, ["HEAD", base]))):
            use_pinned_tools()
        if subprocess.run([*TOOL, "validate"]).returncode:
            raise Failed("`gitops-ctl validate` found errors. They are in the job's log.")
        if quoted([*TOOL, "render", "--check"], stdout=sys.stdout).returncode:
            failures.append(
                "The rendered manifests are stale. Run `gitops-ctl render` and commit the result."
            )
        if base:
            diff = quoted([*TOOL, "diff", "--base", base, "-o", "markdown"])
            # Python itself exits 1 on a crash, and then there is no report.
            if diff.returncode not in (0, 1) or not diff.stdout:
                raise Failed("`gitops-ctl diff` could not run. The cause is in the job's log.")
            changes, differs = diff.stdout, diff.returncode == 1
    except Failed as failure:
        failures.append(str(failure))

    verdict = "".join(f"> [!CAUTION]\n> {failure}\n\n" for failure in failures)
    report = verdict + changes or "The specs are valid, and the rendered manifests are fresh.\n"
    report_file = Path(tempfile.mkdtemp(dir=os.environ["RUNNER_TEMP"]), "report.md")
    report_file.write_text(report, encoding="utf-8")
    append("GITHUB_STEP_SUMMARY", report)
    append("GITHUB_OUTPUT", f"report={report_file}\n")
    append("GITHUB_OUTPUT", f"differs={differs}\nnoteworthy={differs or bool(failures)}\n".lower())
    for failure in failures:
        print(f"::error::{failure}")
    sys.exit(1 if failures else 0)


def has_charts_or_overlays(commit):
    git = ["git", "-C", DIRECTORY]
    names = subprocess.run([*git, "ls-tree", "-rz", "--name-only", commit], capture_output=True).stdout
    if re.search(rb"(^|[/\0])(Chart\.yaml|Kustomization|kustomization\.ya?ml)\0", names):
        return True
    return subprocess.run([*git, "grep", "--quiet", "HelmChart", commit], capture_output=True).returncode == 0


def use_pinned_tools():
    """Puts the daemon's versions of helm and kustomize before the runner's, which may render differently."""
    fetched = quoted([*TOOL, "sandbox", "tools"])
    if fetched.returncode:
        raise Failed("helm and kustomize could not be fetched. The cause is in the job's log.")
    os.environ["PATH"] = fetched.stdout.strip() + os.pathsep + os.environ["PATH"]


def merge_base():
    """Where the change left its base, so that what others have merged since is not shown as undone."""
    branch = os.environ.get("GITHUB_BASE_REF")
    base = os.environ["BASE"] or (branch and f"refs/remotes/origin/{branch}")
    if not base:
        return None
    found = quoted(["git", "-C", DIRECTORY, "merge-base", "--end-of-options", base, "HEAD"])
    if found.returncode:
        raise Failed("The merge base is not in this checkout. Set `fetch-depth: 0` on `actions/checkout`.")
    return found.stdout.strip()


def quoted(command, stdout=subprocess.PIPE):
    """Run a command whose output the runner must not take for workflow commands."""
    token = secrets.token_hex()
    print(f"::stop-commands::{token}", flush=True)
    # One stream keeps the order; the runner reads standard error separately.
    done = subprocess.run(command, stdout=stdout, stderr=sys.stdout, encoding="utf-8")
    print(f"\n::{token}::", flush=True)
    return done


def append(variable, text):
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


if __name__ == "__main__":
    main()
