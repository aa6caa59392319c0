"""A namespace to release into, from Git or by hand, and what the tests of Releases ask of it."""

import json
import shlex

from tests.support import specs
from tests.support.waiting import eventually

RELEASE_REF = "solar.opendefense.cloud/release-ref"
BINDING_FINALIZER = "solar.opendefense.cloud/releasebinding-finalizer"
PROFILE_FINALIZER = "solar.opendefense.cloud/profile-finalizer"
FOREIGN = "example.com/hold"
SUSPENDED = "gitops-ctl.dev/suspended"


def image(version):
    return f"registry.example.com/site:{version}"


def finalizers(obj):
    return obj["metadata"].get("finalizers", [])


def is_terminating(obj):
    return "deletionTimestamp" in obj["metadata"]


def ready(obj):
    """The Ready condition, which must speak of the present spec."""
    assert obj["status"]["observedGeneration"] == obj["metadata"]["generation"]
    return {each["type"]: each for each in obj["status"]["conditions"]}["Ready"]


class Shop:
    def __init__(self, cluster, repo):
        self.cluster, self.repo = cluster, repo
        self.name = cluster.namespace("shop")
        self.hook_log = repo.path.parent / "cleaned-up"
        self.hook_fails = repo.path.parent / "hook-fails"
        self.hook_log.touch()
        script = 'test -e "$1" && { echo "DNS is down" >&2; exit 1; }; printf "%s\\n" "$(cat)" >> "$2"'
        hook = shlex.join(["sh", "-c", script, "hook", str(self.hook_fails), str(self.hook_log)])
        self._options = ["--cleanup-hook", hook]

    def release(self, name, unique_name="site", annotations=None, **template):
        template = {"image": image(name), "replicas": 0, **template}
        return specs.release(self.name, name, unique_name, template=template, annotations=annotations)

    def target(self, name, **spec):
        return specs.target(self.name, name, **spec)

    def binding(self, name, release, target, **spec):
        return specs.binding(self.name, name, release, target, **spec)

    def profile(self, name, release, match_labels=None, **spec):
        return specs.profile(self.name, name, release, match_labels, **spec)

    def declare(self, *documents):
        """With a bystander, so that no commit removes all that the sync owns."""
        self.repo.write("specs/shop.yaml", specs.config_map(self.name, "bystander"), *documents)

    def push(self, *documents):
        self.declare(*documents)
        return self.repo.commit()

    def sync(self, *documents, code=0, options=()):
        """Commits the documents and makes one pass. Gives what changed, by `Kind/name`."""
        self.push(*documents)
        return self.sync_head(code=code, options=options)

    def sync_head(self, code=0, options=()):
        result = self.repo.run("sync", "--once", "-o", "json", *self._options, *options)
        assert result.returncode == code, result
        return {each["object"].replace(f"/{self.name}/", "/"): each for each in result.json()["changes"]}

    def start_daemon(self, *documents):
        revision = self.push(*documents)
        daemon = self.restart_daemon()
        self.until_synced(revision)
        return daemon

    def restart_daemon(self, lease_seconds=15):
        return self.repo.start("sync", "--interval", "0.1", "--lease-seconds", lease_seconds, *self._options)

    def until_synced(self, revision):
        eventually(lambda: self.cluster.get("GitSync", self.repo.name)["status"]["revision"] == revision)

    def create(self, *documents):
        for document in documents:
            self.cluster.create(document, manager="kubectl-create")

    def get(self, kind, name):
        return self.cluster.get(kind, self.name, name)

    def all(self, kind):
        return {obj["metadata"]["name"]: obj for obj in self.cluster.list(kind, self.name)}

    def patch(self, kind, name, patch):
        return self.cluster.patch(kind, self.name, name, patch, manager="kubectl-patch")

    def repoint(self, kind, name, release):
        self.patch(kind, name, {"spec": {"releaseRef": {"name": release}}})

    def annotate(self, kind, name, annotation, value):
        self.patch(kind, name, {"metadata": {"annotations": {annotation: value}}})

    def delete(self, kind, name, **options):
        self.cluster.delete(kind, self.name, name, **options)

    def until_gone(self, kind, name):
        eventually(lambda: self.get(kind, name) is None)

    def until_reason(self, kind, name, reason):
        """Gives the message."""
        return eventually(lambda: (now := ready(self.get(kind, name)))["reason"] == reason and now)["message"]

    def running(self, site="site"):
        """The name of the Release that the site's Deployment runs."""
        pod = self.get("Deployment", site)["spec"]["template"]["spec"]
        return pod["containers"][0]["image"].rpartition(":")[2]

    def named_by(self, site="site"):
        names = self.get("Website", site)["metadata"]["annotations"].get("gitops-ctl.dev/bindings", "")
        return [name.partition("/")[2] for name in names.split(",") if name]

    def uids(self, site="site"):
        objects = [self.get(kind, site) for kind in ("Website", "Deployment", "Service")]
        assert all(objects) and not any(map(is_terminating, objects))
        return [obj["metadata"]["uid"] for obj in objects]

    def cleaned_up(self):
        return [json.loads(line)["metadata"]["name"] for line in self.hook_log.read_text().splitlines()]
