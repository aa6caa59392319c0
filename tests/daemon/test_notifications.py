"""Channels hear of each app's trouble once, as plain text."""

import re
import socket
from pathlib import Path

import pytest

from gitops_ctl.api.app_status import HistoryEntry, Outcome
from gitops_ctl.daemon.channels import plain as plain_text
from gitops_ctl.daemon.notifications import compose, news
from gitops_ctl.sync.records.reports import AppReport
from tests.support import plain, specs
from tests.support.daemons import Daemon
from tests.support.receiver import Receiver
from tests.support.waiting import eventually

ALERTS = Path(__file__).parents[2] / "deploy" / "alerts.yaml"
TOKEN = "t0ken-in-the-url"


def report(outcome, revision="1", cause="", name="shop"):
    commit = HistoryEntry(revision * 40, author="Sam", subject="Ship")
    return AppReport(name, Outcome(outcome), cause, commit, causes=(cause,))


@pytest.mark.parametrize(
    ("steps", "told_at"),
    [
        (["Applied 1", "Healthy 1", "Waiting 2", "Suspended 2", "Healthy 2"], []),
        (["Failed 1 a", "Failed 1 b", "Applied 2", "Healthy 2", "Healthy 3"], [0, 3]),
        (["Failed 1 a", "Failed 2 a", "Failed 3 b"], [0, 2]),  # commit 2 is not to blame
        (["Held 1 a", "Stalled 2 b", "Held 3 a", "Healthy 4"], [0, 1, 2, 3]),
        (["Stalled 1 a", "Applied 1", "Stalled 1 a"], [0]),
    ],
)
def test_which_changes_of_an_app_are_news(steps, told_at):
    told, found = {}, []
    for index, step in enumerate(steps):
        due, told = news(told, [report(*step.split())])
        found += [index] * len(due)
    assert found == told_at


def test_many_apps_make_one_short_message_with_the_worst_first():
    apps = [report("Healthy", name=f"app-{n}") for n in range(999)] + [report("Failed", cause="x" * 9000)]
    message = compose("platform/prod", apps, [])
    assert message.title == "platform/prod: App shop failed, and 999 more updates"
    assert message.severity == "failure" and len(message.body) < 1000


def test_no_mention_or_markup_survives_and_ordinary_text_does():
    hostile = (
        "@everyone <!channel> <@U1> <at>x</at> @**all** *b* _i_ __u__ `c` ~s~ ||s|| [x](http://a) "
        "&#64;here &lt;b&gt; :smile: \\* $$x$$ \n# head\r\n> quote \x1b[31m \u202e"
    )
    assert not re.search(r"[@<>*`~|\[\]\\#$\n\r\x1b\u202e]|\b_|_\b|&\w+;|:smile:", plain_text(hostile))
    ordinary = (
        "Website/shop/web: specs/my_site.yaml:12:3: can't pull registry.example.com:5000/a:1.0 (Q&A, 50%)"
    )
    assert plain_text(ordinary) == ordinary


def test_a_team_hears_of_its_own_app_once_and_a_dead_channel_delays_nothing(repo, cluster):
    shop, blog = cluster.namespace(), cluster.namespace()
    apps = [
        {"path": "shop", "namespaces": [shop], "notify": ["shop-team"]},
        {"path": "blog", "namespaces": [blog]},
    ]
    repo.settings(specs=apps, notify=["platform", "dead", "unset"])
    repo.write("blog/a.yaml", specs.config_map(blog, "a"))

    def ship(image, subject):
        repo.write(
            "shop/api.yaml", plain.deployment(shop, "api", {"image": image}, progressDeadlineSeconds=1)
        )
        return repo.commit(subject)

    ship("site:1", "Start")
    with Receiver() as chat, socket.create_server(("127.0.0.1", 0)) as silent:
        env = {
            "GITOPS_CTL_NOTIFY_SHOP_TEAM": f"json://{chat.host}/shop/{TOKEN}\n",
            "GITOPS_CTL_NOTIFY_PLATFORM": f"json://{chat.host}/platform/{TOKEN}",
            "GITOPS_CTL_NOTIFY_DEAD": f"json://127.0.0.1:{silent.getsockname()[1]}/{TOKEN}?rto=600",
        }

        def heard(channel):
            return [each.body for each in chat.received if each.path.startswith(f"/{channel}/")]

        def titles(channel):
            return [each["title"].removeprefix(f"{repo.name}: ") for each in heard(channel)]

        daemon = Daemon(repo, cluster, "-v", env=env)
        eventually(lambda: daemon.metric("app_healthy") == 2)
        stuck = ship("unpullable:1", "Tell @everyone *now*")
        (message,) = eventually(lambda: heard("shop"))
        assert message["type"] == "failure" and "@" not in message["message"]
        assert all(text in message["message"] for text in (stuck[:12], "by Test: Tell", "ImagePullBackOff"))
        assert [daemon.metric(f"app_{name}", app="shop") for name in ("healthy", "stalled_objects")] == [0, 1]
        assert daemon.metric("app_healthy", app="blog") == 1
        daemon.logged("GITOPS_CTL_NOTIFY_UNSET is not set")
        exposed = daemon.http("/metrics")[1]
        assert all(f"\n{name}" in exposed for name in re.findall(r"gitops_ctl_\w+", ALERTS.read_text()))

        eventually(lambda: "/platform" in str(cluster.get("GitSync", repo.name)["metadata"]["annotations"]))
        eventually(lambda: "/shop-team" in str(cluster.get("GitSync", repo.name)["metadata"]["annotations"]))
        daemon.process.signal()
        assert daemon.process.wait(10) == 0
        restarted = Daemon(repo, cluster, "-v", env=env)
        repo.write("blog/a.yaml", "data: [unclosed")
        repo.commit()
        eventually(lambda: len(heard("platform")) == 2)
        assert "blog/a.yaml:" in heard("platform")[1]["message"]

        ship("site:2", "Mend")
        eventually(lambda: len(heard("shop")) == len(heard("platform")) - 1 == 2)
        for _ in range(2):
            cluster.patch(
                "Deployment", shop, "api", {"spec": {"progressDeadlineSeconds": 9}}, manager="kubectl-edit"
            )
            eventually(lambda: cluster.get("Deployment", shop, "api")["spec"]["progressDeadlineSeconds"] == 1)
        eventually(lambda: len(heard("shop")) == len(heard("platform")) - 1 == 3)
        assert "changed by kubectl-edit" in heard("shop")[2]["message"]

        assert repo.run("suspend", f"Deployment/{shop}/api", "--reason", "why").returncode == 0
        eventually(lambda: restarted.metric("app_suspended_objects", app="shop") == 1)
        repo.write("gitops.yaml", "specs: [unclosed")
        repo.commit()
        eventually(lambda: len(heard("platform")) == 5)
        assert restarted.metric("sync_failed") == 1
    of_shop = ["App shop is stalled", "App shop has recovered", "App shop had drift repaired"]
    assert titles("shop") == of_shop
    assert titles("platform") == [of_shop[0], "App blog failed", *of_shop[1:], "The sync failed"]
    assert TOKEN not in f"{daemon.log} {restarted.log} {exposed} {cluster.get('GitSync', repo.name)}"
