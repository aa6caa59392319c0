"""A script that runs a credential plugin for a limited time, which the `kubernetes` package cannot.

    time_limit.py SECONDS TERMINAL COMMAND...

If TERMINAL is not empty, the plugin's standard error goes there: it may show a code to sign in with.
If standard input is a terminal too, the plugin may prompt, and has no limit.
"""

import os
import signal
import subprocess
import sys

TIMED_OUT = 124


def main(seconds: str, terminal: str, *command: str) -> int:
    stderr = os.open(terminal, os.O_WRONLY | os.O_NOCTTY) if terminal else None
    if terminal and os.isatty(0):
        return subprocess.call(command, stderr=stderr)
    plugin = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=stderr, process_group=0)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, float(seconds))
    try:
        return plugin.wait()
    except KeyboardInterrupt:
        os.killpg(plugin.pid, signal.SIGKILL)  # its children would keep the pipes open
        return TIMED_OUT


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
