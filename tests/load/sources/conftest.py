import pytest

from gitops_ctl.load.sources import programs


@pytest.fixture(autouse=True)
def cache(tools, home, monkeypatch):
    """An empty cache of builds."""
    monkeypatch.setenv("GITOPS_CTL_CACHE_DIR", str(home / "cache"))
    return home / "cache"


@pytest.fixture
def runs(monkeypatch):
    """The program and first arguments of each run of helm or kustomize in this process."""
    seen, run = [], programs.run

    def counted(program, args, *rest):
        seen.append(" ".join([program, *args[:2]]))
        return run(program, args, *rest)

    monkeypatch.setattr(programs, "run", counted)
    return seen
