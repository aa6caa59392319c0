"""`demo --ui`: leaves a daemon and the web view running, with trouble worth looking at."""

import shlex
from contextlib import suppress

import click

from gitops_ctl.demo.runner import Demo, StepFailed
from gitops_ctl.model.nested import dig

_ROLLOUT = """\
  rollout:
    steps: [{matchLabels: {ring: canary}}]
"""
_CLAIM = """\
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: uploads, namespace: shop}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
"""


def show_web_view(demo: Demo) -> None:
    """Returns at Ctrl-C."""
    demo.step("A daemon takes over, and the web view shows a stuck canary and a held deletion")
    with demo.in_background("gitops-ctl sync --interval 1", shown=False):
        _make_trouble(demo)
        click.echo("\nThe daemon follows this repo's commits. To change something, in another shell:")
        click.echo(f"  cd {shlex.quote(str(demo.repo))}")
        click.echo(f"  export KUBECONFIG={shlex.quote(str(demo.sandbox.kubeconfig))}")
        click.echo('  PATH="$(gitops-ctl sandbox tools):$PATH"\n')
        with suppress(KeyboardInterrupt), demo.in_background("gitops-ctl ui --open") as view:
            if code := view.wait():
                raise StepFailed(f"`gitops-ctl ui` exited with {code}")


def _make_trouble(demo: Demo) -> None:
    profile = "specs/shop/checkout/prod.yaml"
    demo.write(profile, (demo.repo / profile).read_text() + _ROLLOUT)
    demo.edit(
        "specs/shop/checkout/targets.yaml",
        "prod}\nspec:\n  nameSuffix: -eu",
        "prod, ring: canary}\nspec:\n  nameSuffix: -eu",
    )
    demo.write("specs/shop/uploads.yaml", _CLAIM)
    demo.commit("Roll checkout out in steps, and keep uploads on a volume")
    demo.wait("the claim exists", lambda: demo.get("-n shop pvc uploads"))

    demo.run("git rm specs/shop/uploads.yaml")
    demo.run(f"gitops-ctl set-image nginxinc/nginx-unprivileged:unpullable {profile}", shown=False)
    demo.commit("Release a checkout whose image does not exist, and drop the uploads")
    demo.wait("the claim's deletion is held", lambda: dig(demo.get("gitsync example"), "status", "held"))
    demo.wait(
        "the canary cannot pull its image",
        lambda: "ImagePullBackOff" in str(demo.get("-n shop website checkout-eu").get("status")),
    )
    demo.check(
        "the other prod site is left alone",
        "unpullable" not in str(demo.get("-n shop deployment checkout-us")),
    )
