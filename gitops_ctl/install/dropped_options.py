"""Keeps a repeated `install --apply` from taking away an option that was only forgotten."""

from collections.abc import Collection

from gitops_ctl.apply.writer import Writer
from gitops_ctl.install.daemon_manifests import DAEMON_OF
from gitops_ctl.install.daemon_options import DEFAULT_NAMESPACE, DaemonOptions
from gitops_ctl.install.daemon_pod import options_in
from gitops_ctl.model.builtin import DEPLOYMENT
from gitops_ctl.model.diagnostics import Fatal


def check_drops(daemon: DaemonOptions, drops: Collection[str]) -> None:
    for name in drops:
        if name not in daemon.given:
            raise Fatal(f"--drop takes one of {', '.join(daemon.given)}")
        if daemon.given[name]:
            raise Fatal(f"--{name} and --drop {name} cannot be used together")


async def refuse_forgotten(writer: Writer, sync: str, daemon: DaemonOptions, drops: Collection[str]) -> None:
    """Raises Fatal if the installed daemon has an option that is neither given again nor dropped."""
    path = writer.resource(DEPLOYMENT).path()
    installed, _ = await writer.client.list_all(path, {"labelSelector": f"{DAEMON_OF}={sync}"})
    if not installed:
        return
    live = min(installed, key=lambda each: each["metadata"]["namespace"] != daemon.namespace)
    name, home = live["metadata"]["name"], live["metadata"]["namespace"]
    had = options_in(live["spec"]["template"]["spec"])
    if home != DEFAULT_NAMESPACE:
        had.add("namespace")
    if lost := [
        each for each, is_set in daemon.given.items() if each in had and not is_set and each not in drops
    ]:
        # The values stay out of the message, as a hook's command can hold a token.
        raise Fatal(
            f"nothing was changed: the installed daemon has {', '.join(f'--{each}' for each in lost)}, "
            "which this call leaves out. Pass each again "
            f"(`kubectl -n {home} get deployment {name} -o yaml` shows the values), "
            f"or remove it on purpose: {' '.join(f'--drop {each}' for each in lost)}"
        )
