import re
import socket
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.support.daemons import plain_repo
from tests.support.waiting import eventually


def has_ipv6_loopback():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.skipif(not has_ipv6_loopback(), reason="this machine has no IPv6 loopback address")
def test_it_listens_on_ipv6_and_names_an_address_that_is_taken(repo, cluster):
    plain_repo(repo, cluster)
    daemon = repo.start("sync", "--listen", "[::1]:0")
    port = eventually(lambda: re.search(r"listening on \[::1\]:(\d+)", daemon.stderr))[1]
    with closing(HTTPConnection("::1", int(port), timeout=30)) as connection:
        connection.request("GET", "/healthz")
        assert connection.getresponse().status == 200
    second = repo.run("sync", "--listen", f"[::1]:{port}")
    assert second.returncode == 2 and f"cannot listen on [::1]:{port}" in second.stderr
