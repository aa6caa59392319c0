"""The demo's steps. Each claim is checked against the API server."""

import click
import msgspec

from gitops_ctl.api.website import KIND as WEBSITE
from gitops_ctl.apply.health import condition
from gitops_ctl.demo.runner import Demo
from gitops_ctl.model.metadata import is_terminating, uid

_SYNC = "gitops-ctl sync --once"
_IMAGE = "nginxinc/nginx-unprivileged:1.27.4-alpine"
_CACHE_IMAGE = "memcached:1.6.39-alpine"
_EMPTY_TEAM = """\
apiVersion: platform.platform.example.com/v1alpha1
kind: TeamNamespace
metadata: {name: trial}
spec: {group: trial, cpu: 1, memory: 1Gi}
"""


def run_steps(demo: Demo) -> None:
    click.echo(f"A real Kubernetes control plane is up at {demo.sandbox.admin.server}.")
    click.echo("Pods are simulated: they turn Ready, but no container runs.")
    for step in (_create, _refuse, _repair, _by_hand, _bump, _promote, _stall, _clean_up, _hold):
        step(demo)
    demo.step("Where things stand")
    demo.run("gitops-ctl status")
    click.echo("\nEvery check passed. To try it yourself: gitops-ctl sandbox up")


def _available(demo: Demo, site: str) -> str:
    return str(condition(demo.get(f"-n shop website {site}"), "Available").get("status"))


def _create(demo: Demo) -> None:
    demo.step("A commit of short specs becomes namespaces, quotas, access and running sites")
    demo.write("specs/trial/team.yaml", _EMPTY_TEAM)
    demo.run("cat specs/shop/storefront.yaml")
    demo.commit("Add the teams and their sites")
    demo.run(_SYNC)
    made = demo.get(
        "-n shop namespace/shop quota/team rolebinding/team-edit deploy/storefront svc/storefront"
    )
    demo.check("shop has its namespace, quota, RoleBinding, Deployment and Service", len(made["items"]) == 5)
    demo.check(
        "the storefront is not Available before its pods are", _available(demo, "storefront") == "False"
    )
    demo.sandbox.simulate_pods(True)
    demo.run(f"{_SYNC} --wait")
    table = demo.run("kubectl get websites --all-namespaces")
    demo.check(
        "kubectl shows Image, Ready, Pods and Age", table.split()[2:6] == ["IMAGE", "READY", "PODS", "AGE"]
    )
    demo.check("the storefront is Available", _available(demo, "storefront") == "True")


def _refuse(demo: Demo) -> None:
    demo.step("The API server itself refuses :latest and a changed port")
    for spec, rule in (
        ('"image":"nginx:latest"', ":latest is not allowed"),
        ('"port":9090', "port is immutable"),
    ):
        said = demo.run(
            f"""kubectl -n shop patch website storefront --type merge -p '{{"spec":{{{spec}}}}}'""", code=1
        )
        demo.check(rule, rule in said)


def _repair(demo: Demo) -> None:
    def versions() -> list[str]:
        found = demo.get("gitsyncs,teamnamespaces,websites,services,rolebindings -A")["items"]
        return [each["metadata"]["resourceVersion"] for each in found]

    demo.step("A second sync writes nothing; drift is repaired; a change is applied")
    before, said = versions(), demo.run(_SYNC)
    demo.check("no object has changed", versions() == before and "0 created, 0 configured" in said)
    demo.run("kubectl -n shop delete rolebinding team-edit")
    demo.edit("specs/shop/team.yaml", "cpu: 4", "cpu: 6")
    demo.commit("Give the shop more CPU")
    demo.run(_SYNC)
    demo.check("the RoleBinding is back", demo.get("-n shop rolebinding team-edit"))
    demo.check("the quota is 6 CPUs", demo.get("-n shop quota team")["spec"]["hard"]["requests.cpu"] == "6")


def _by_hand(demo: Demo) -> None:
    demo.step("A Website made with kubectl works the same")
    site = {"apiVersion": WEBSITE.api_version, "kind": WEBSITE.kind, "metadata": {"name": "preview"}}
    demo.run(
        "kubectl -n shop create -f -", stdin=msgspec.json.encode({**site, "spec": {"image": _IMAGE}}).decode()
    )
    demo.run(_SYNC)
    made = demo.get("-n shop deployment/preview service/preview")
    demo.check("it has a Deployment and a Service", len(made.get("items", ())) == 2)


def _bump(demo: Demo) -> None:
    demo.step("Helm charts and Kustomize overlays are synced and diffed like any other manifest")
    overlay = demo.get("-n search deployment frontend")
    demo.check("the overlay's site has its two replicas", overlay["spec"]["replicas"] == 2)
    demo.run(f"gitops-ctl set-image {_CACHE_IMAGE}")
    demo.commit("Upgrade memcached")
    demo.run(f"{_SYNC} --wait")
    [container] = demo.get("-n search deployment cache")["spec"]["template"]["spec"]["containers"]
    demo.check("the chart's Deployment has the new image", container["image"] == _CACHE_IMAGE)


def _promote(demo: Demo) -> None:
    def running(*places: str) -> dict[str, str]:
        found = (demo.get(f"-n shop deployment checkout-{place}") for place in places)
        return {uid(each): each["spec"]["template"]["spec"]["containers"][0]["image"] for each in found}

    demo.step("One command promotes the Release in staging to every prod Target")
    [staged], before = running("staging").values(), running("eu", "us")
    demo.check("prod runs an older image than staging", staged not in before.values())
    demo.run("gitops-ctl versions --namespace shop")
    demo.run("gitops-ctl promote checkout-staging checkout-prod")
    demo.commit("Promote checkout-v2")
    demo.run(f"{_SYNC} --wait")
    demo.check("both prod sites rolled in place", running("eu", "us") == dict.fromkeys(before, staged))


def _stall(demo: Demo) -> None:
    demo.step("A rollout that cannot finish shows, and a revert ends it")
    demo.edit("specs/shop/storefront.yaml", _IMAGE, "registry.example.com/unpullable:2.0")
    demo.commit("Mistype the image")
    demo.run(_SYNC)
    demo.check("the storefront is not Available", _available(demo, "storefront") == "False")
    demo.wait(
        "`status` names the cause",
        lambda: "ImagePullBackOff" in demo.run("gitops-ctl status", code=1, shown=False),
    )
    demo.run("kubectl -n shop get website storefront")
    demo.run("git revert --no-edit HEAD")
    demo.run(f"{_SYNC} --wait")
    demo.check("it is Available again", _available(demo, "storefront") == "True")


def _clean_up(demo: Demo) -> None:
    demo.step("A Website that leaves Git goes only after its clean-up hook has succeeded")
    demo.run("git rm specs/blog/journal.yaml")
    demo.commit("Retire the journal")
    demo.run(f"{_SYNC} --cleanup-hook false", code=1)
    site = demo.get("-n blog website journal")
    demo.check(
        "a failing hook keeps it, and its status says why",
        site and "hook" in condition(site, "Ready")["message"],
    )
    demo.check("its Deployment still serves", demo.get("-n blog deployment journal"))
    demo.run(f"{_SYNC} --cleanup-hook 'tee ../farewell.json'")
    farewell = demo.repo.with_name("farewell.json")
    demo.check("the hook was given the Website", farewell.exists() and uid(site) in farewell.read_text())
    left = demo.get("-n blog website/journal deployment/journal service/journal")
    demo.check("it is gone, with its children", not left.get("items"))


def _hold(demo: Demo) -> None:
    demo.step("An empty team's namespace goes; one that holds someone's Secret waits for an approval")
    demo.run("kubectl -n blog create secret generic drafts --from-literal=title=unpublished")
    demo.run("git rm specs/trial/team.yaml specs/blog/team.yaml")
    demo.commit("Remove two teams")
    said = demo.run(_SYNC, code=1)
    demo.check("blog is held, with the line that approves it", "Namespace/blog to prune.allow" in said)
    demo.check(
        "its Secret is safe", demo.get("-n blog secret drafts") and not is_terminating(demo.get("ns blog"))
    )
    demo.edit("gitops.yaml", "name: example\n", "name: example\nprune: {allow: [Namespace/blog]}\n")
    demo.commit("Approve the removal of blog")
    demo.run(f"{_SYNC} --wait")
    demo.wait("both namespaces are gone", lambda: not demo.get("namespace trial blog").get("items"))
    demo.check("the hand-made Website was never pruned", demo.get("-n shop deployment preview"))
