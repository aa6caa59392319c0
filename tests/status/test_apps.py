from gitops_ctl.report.status import as_text
from gitops_ctl.status.model import ClusterStatus, Node
from gitops_ctl.status.syncs import git_sync_report, sync_status
from gitops_ctl.status.tally import tally_by_kind

OLD, NEW = "a" * 40, "b" * 40


def app(name, **fields):
    return {"name": name, "revision": OLD, "appliedRevision": OLD, "state": "Synced", "declared": 1, **fields}


def site(app, ready=True):
    child = Node(f"Deployment/{app}/site", ready)
    return Node(f"Website/{app}/site", ready, sync="fleet", app=app, children=[child])


def status_of(roots, **reported):
    ready = {"type": "Ready", "status": "True", "reason": "Synced", "message": "applied"}
    git_sync = {"metadata": {}, "status": {"conditions": [ready], **reported}}
    sync = sync_status("fleet", git_sync_report(git_sync), "host", roots)
    return ClusterStatus(False, [sync], roots, [], tally_by_kind(roots))


def lines(status, everything=False):
    return [" ".join(line.split()) for line in as_text(status, everything=everything).splitlines()]


def test_an_app_is_ready_only_if_its_last_commit_is_applied_and_healthy():
    status = status_of(
        [site("broken"), site("fine"), site("sick", ready=False)],
        apps=[app("sick"), app("fine"), app("broken", revision=NEW, state="Failed", failed=2)],
    )
    assert [(each.name, each.applied, each.healthy, each.ready) for each in status.syncs[0].apps] == [
        ("broken", False, True, False),
        ("fine", True, True, True),
        ("sick", True, False, False),
    ]
    text = "\n".join(lines(status))
    assert f"app broken commit {NEW[:12]} is not applied (last applied: {OLD[:12]}), 2 errors, 2/2" in text
    assert f"app sick commit {OLD[:12]} is applied, 0/2 objects ready" in text
    assert "Website/sick/site [app sick]" in text


def test_one_app_reads_like_a_status_from_before_apps():
    assert lines(status_of([site("specs")], apps=[app("specs")])) == lines(status_of([site("specs")]))


def test_a_thousand_apps_are_summed_up_with_failures_first():
    names = [f"team-{number:03}" for number in range(1000)]
    apps = [*map(app, names[:-1]), app(names[-1], revision=NEW, state="Failed", failed=1)]
    status = status_of([site(name, ready=name >= "team-050") for name in names], apps=apps)
    shown = lines(status)
    assert len(shown) < 80 and "949 of 1,000 apps are ready; --all lists each." in shown
    assert "app team-999" in next(line for line in shown if "app team" in line)
    assert sum("is applied" in line for line in lines(status, everything=True)) == 999


def test_a_ready_object_does_not_hide_its_namesake_in_another_api_group():
    roots = [
        Node("Gateway/shop/public", ready, sync="fleet", app="shop", group=group)
        for group, ready in (("gateway.networking.k8s.io", False), ("networking.istio.io", True))
    ]
    status = status_of(roots, apps=[app("shop", declared=2)], counts={"declared": 2})
    assert not status.syncs[0].apps[0].healthy
    assert "1 of 2 objects are ready." in as_text(status, everything=False)
