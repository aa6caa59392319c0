"""A private Git repo on the node, served over SSH."""

from pathlib import Path

from tests.e2e.node import ADDRESS, run


def serve(node):
    """Returns the bare repo's folder, its URL, and the keys of the Secret that `--git-secret` names."""
    home = node.folder / "git"
    (home / ".ssh").mkdir(parents=True)
    run("git", "init", "--quiet", "--bare", "--initial-branch=main", home / "platform.git")
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / "client")
    (home / "client.pub").rename(home / ".ssh/authorized_keys")
    described = run("dropbearkey", "-t", "ed25519", "-f", home / "host")
    [host_key] = [line for line in described.splitlines() if line.startswith("ssh-ed25519 ")]
    # The account exists only in this mount namespace.
    (home / "passwd").write_text(f"{Path('/etc/passwd').read_text()}git:x:0:0::{home}:/bin/sh\n")
    run("mount", "--bind", home / "passwd", "/etc/passwd")
    node.spawn("dropbear", "-F", "-E", "-s", "-r", home / "host", "-p", f"{ADDRESS}:22")
    secret = {"ssh-privatekey": (home / "client").read_text(), "known_hosts": f"{ADDRESS} {host_key}\n"}
    return home / "platform.git", f"git@{ADDRESS}:platform.git", secret
