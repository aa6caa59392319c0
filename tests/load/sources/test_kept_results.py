"""What is kept between loads, in memory and on disk."""

import os
import threading

import pytest

from gitops_ctl.git.tree import WorkingTree
from gitops_ctl.load.loader import Loader
from gitops_ctl.load.sources import builder, memo
from gitops_ctl.load.sources import cache as disk
from gitops_ctl.load.sources.build import BuildError
from tests.load.sources.making import helm_chart, named, write_chart
from tests.support.waiting import eventually


def test_the_cache_drops_what_was_used_least_recently(monkeypatch):
    monkeypatch.setattr(disk, "MAX_BYTES", 20)
    cache = disk.Cache()
    for age, name in enumerate("abc"):
        cache.put(name, b"0123456789")
        os.utime(cache.folder / name, (age, age))
    cache.get("a")
    cache.trim()
    assert sorted(each.name for each in cache.folder.iterdir()) == ["a", "c"]


def test_a_build_that_hung_keeps_its_error_and_is_not_waited_for_again(monkeypatch):
    results, may_end = memo.Memo(), threading.Event()

    def hang():
        raise BuildError("it hung")

    def load(make):
        results.start_load(must_finish=False)
        try:
            return results.get("build", make, may_hang=True)
        except BuildError as error:
            return error.message

    monkeypatch.setattr(memo, "RETRY_SECONDS", 0)
    monkeypatch.setattr(memo, "PATIENCE_SECONDS", -1)
    with pytest.raises(BuildError):
        results.get("build", hang, may_hang=True)
    monkeypatch.setattr(memo, "PATIENCE_SECONDS", 30)
    started = threading.Event()

    def build():
        started.set()
        return "built" if may_end.wait(20) else "waited for"

    eventually(lambda: load(build) and started.is_set())
    assert load(build) == "it hung"
    may_end.set()
    eventually(lambda: load(build) == "built")


def test_a_sync_gets_a_fresh_certificate_once_an_hour_and_keeps_other_builds(repo, monkeypatch):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData:\n  a: {{ %s | quote }}\n"
    write_chart(repo, "charts/ca", {"secret": secret % ("ca", '(genCA "ca" 1).Cert')})
    write_chart(repo, "charts/login", {"secret": secret % ("login", "randAlpha 16")})
    repo.write("specs/all.yaml", [helm_chart("shop", name, f"../charts/{name}") for name in ("ca", "login")])
    loader = Loader(decrypt=True)

    def fresh():
        snapshot = loader.load(WorkingTree(repo.path))
        return [named(snapshot, name, "Secret").fresh for name in ("ca", "login")]

    first = fresh()
    assert fresh() == first
    monkeypatch.setattr(builder, "CERTIFICATE_CHECK_SECONDS", 0)
    authority, login = fresh()
    assert authority != first[0] and login == first[1]
