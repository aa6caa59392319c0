"""Work that is handed to a forked process."""

import os
import sys

import pytest

from gitops_ctl.forked import Forked
from gitops_ctl.model.diagnostics import Fatal


def test_a_result_larger_than_a_pipe_comes_back_from_another_process():
    process, text = Forked(lambda: (os.getpid(), "x" * 1_000_000)).result()
    assert len(text) == 1_000_000
    assert (process != os.getpid()) == (sys.platform == "linux")


def test_an_error_is_raised_in_the_caller():
    def refuse():
        raise Fatal("no")

    with pytest.raises(Fatal, match="no"):
        Forked(refuse).result()
    with pytest.raises(ZeroDivisionError):
        Forked(lambda: 1 / 0).result()
