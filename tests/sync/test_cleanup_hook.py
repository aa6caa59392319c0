"""The clean-up command, run as a real process."""

import json
import shlex
import sys

import psutil
import pytest

from gitops_ctl.runtime.errors import Failure
from gitops_ctl.sync.cleanup.hook import CleanupHook
from tests.support.specs import website
from tests.support.waiting import until

SITE = website("shop", "front", annotations={"note": "$(touch x) é"})


def python(code, *arguments):
    return shlex.join([sys.executable, "-c", code, *map(str, arguments)])


async def test_it_gets_the_object_on_stdin_and_its_arguments_past_no_shell(tmp_path):
    seen = tmp_path / "seen"
    code = "import json, sys; json.dump([json.load(sys.stdin.buffer), sys.argv[2:]], open(sys.argv[1], 'w'))"
    await CleanupHook(python(code, seen) + " $HOME * ; 'a b'", 60).run(SITE)
    assert json.loads(seen.read_text()) == [SITE, ["$HOME", "*", ";", "a b"]]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("exit 4", "exited with 4"),
        ("echo no; echo way >&2; exit 1", "exited with 1: no way"),
        ("kill -TERM $$", "was ended by signal 15"),
    ],
)
async def test_a_failure_says_how_it_ended_and_what_it_said(script, message):
    large = website("shop", "front", annotations={"unread": "x" * 1_000_000})
    with pytest.raises(Failure, match=f"^the clean-up hook {message}$"):
        await CleanupHook(shlex.join(["sh", "-c", script]), 60).run(large)


async def test_long_output_is_cut_and_shows_no_credential():
    code = "print('x' * 99999, 'https://user:' + 'hunter2' * 50 + '@example.com/', 'refused'); exit(1)"
    with pytest.raises(Failure, match=r"refused$") as raised:
        await CleanupHook(python(code), 60).run(SITE)
    assert "hunter2" not in str(raised.value)
    assert len(str(raised.value)) < 400


async def test_past_its_time_limit_it_is_ended_with_its_children(tmp_path):
    hook = CleanupHook(shlex.join(["sh", "-c", 'sleep 600 & echo $! >"$0"; wait', str(tmp_path / "pid")]), 1)
    with pytest.raises(Failure, match="did not finish in 1 s"):
        await hook.run(SITE)

    def has_ended():
        try:
            return psutil.Process(int((tmp_path / "pid").read_text())).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    await until(has_ended)
