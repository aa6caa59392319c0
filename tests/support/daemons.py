"""A running daemon as its operator sees it, and a small platform with every kind in it."""

import re
import signal
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families

from tests.support import specs
from tests.support.waiting import eventually

NEW_IMAGE = "registry.example.com/site:2.0"


class Daemon:
    def __init__(self, repo, cluster, *args, interval=0.1, **options):
        self._repo = repo
        self._cluster = cluster
        self.process = repo.start("sync", "--interval", interval, "--listen", "127.0.0.1:0", *args, **options)
        self._port = int(self.logged(r"listening on 127.0.0.1:(\d+)")[1])

    @property
    def log(self):
        return self.process.stderr

    def logged(self, pattern):
        return eventually(lambda: re.search(pattern, self.log))

    @contextmanager
    def paused(self):
        self.process.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.signal(signal.SIGCONT)

    def http(self, path, body=None, headers=None):
        """The status and the text. With a body it is a POST."""
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=30)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.http("/metrics")[1])
            for sample in family.samples
            if sample.name == f"gitops_ctl_{name}" and labels.items() <= sample.labels.items()
        ]
        assert values, f"there is no {name}"
        return sum(values)

    def reports(self, reason, revision=None):
        """The GitSync's status, once it gives this reason for this commit."""

        def status():
            assert self.process.poll() is None, "the daemon has ended"
            record = self._cluster.get("GitSync", self._repo.name)
            assert ready(record)["reason"] == reason, record["status"]
            assert revision in (None, record["status"].get("attemptedRevision")), record["status"]
            return record["status"]

        return eventually(status)

    def synced(self, revision=None):
        return self.reports("Synced", revision or self._repo.git("rev-parse", "HEAD"))

    def push(self):
        """Commits, and waits until that is applied."""
        return self.synced(self._repo.commit())

    def rests(self, polls=3):
        """Returns when its queue has stayed empty for some polls of Git. It has to be in sync."""
        seen = {}

        def polls_without_work():
            stamps = seen.setdefault(self.metric("reconciles_total"), set())
            stamps.add(self.metric("last_success_timestamp_seconds"))
            return len(stamps) > polls and self.metric("queue_depth") == 0

        eventually(polls_without_work)


def ready(obj):
    return {each["type"]: each for each in obj["status"]["conditions"]}["Ready"]


def is_ready(obj):
    condition = ready(obj)
    return condition["status"] == "True" and condition["observedGeneration"] == obj["metadata"]["generation"]


def uid(obj):
    return obj["metadata"]["uid"]


def image(deployment):
    return deployment["spec"]["template"]["spec"]["containers"][0]["image"]


def plain_repo(repo, cluster, **data):
    """Commits the ConfigMap `settings` in a new namespace, and gives a function that reads it there."""
    namespace = cluster.namespace()
    repo.write("specs/settings.yaml", specs.config_map(namespace, "settings", **data))
    repo.commit()
    return namespace, lambda: cluster.get("ConfigMap", namespace, "settings")["data"]


def platform(namespace):
    """It runs the Websites `shop`, `app-eu` and `app-test`."""
    return [
        specs.team(namespace),
        specs.config_map(namespace, "settings", colour="red"),
        specs.website(namespace, "shop"),
        specs.release(namespace, "v1", "app"),
        specs.target(namespace, "eu", nameSuffix="-eu", labels={"tier": "prod"}),
        specs.target(namespace, "test", nameSuffix="-test"),
        specs.profile(namespace, "prod", "v1", {"tier": "prod"}),
        specs.binding(namespace, "test", "v1", "test"),
    ]


def workloads(cluster, namespace):
    """The UID of everything that runs the sites, and is not being deleted."""
    kinds = ("Deployment", "Service", "ResourceQuota", "RoleBinding")
    objects = [cluster.get("Namespace", namespace), *(o for k in kinds for o in cluster.list(k, namespace))]
    return {
        f"{obj['kind']}/{obj['metadata']['name']}": uid(obj)
        for obj in objects
        if "deletionTimestamp" not in obj["metadata"]
    }


def platform_is_ready(cluster, namespace):
    counts = {"Website": 3, "ReleaseBinding": 2, "Profile": 1, "Release": 1, "Target": 2}
    for kind, count in counts.items():
        objects = cluster.list(kind, namespace)
        assert len(objects) == count and all(map(is_ready, objects)), objects
    return is_ready(cluster.get("TeamNamespace", namespace))


def events(cluster, namespace):
    """Ours, as (type, reason, kind/name, message)."""
    return [
        (each["type"], each["reason"], "{kind}/{name}".format(**each["involvedObject"]), each["message"])
        for each in cluster.list("Event", namespace)
        if each["source"].get("component") == "gitops-ctl"
    ]
