"""A client that keeps calling a Service, as a site's visitors would."""

import threading
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection, HTTPException


def call(address):
    """The answer's text, or the error. Each call makes a new connection."""
    try:
        with closing(HTTPConnection(address, timeout=5)) as connection:
            connection.request("GET", "/")
            response = connection.getresponse()
            return response.read().decode() if response.status == 200 else HTTPException(response.status)
    except (OSError, HTTPException) as error:
        return error


class Client:
    """Calls every 10 ms for the length of a `with` block, and fails the block if any call failed."""

    def __init__(self, address):
        self._address = address
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_calling)
        self.answers = []

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, failure, *_):
        self._stopped.set()
        self._thread.join()
        failed = [each for each in self.answers if isinstance(each, Exception)]
        counts = dict(Counter(map(repr, self.answers)))
        print(f"{len(failed)} of {len(self.answers):,} requests failed: {counts}")
        assert failure or (self.answers and not failed)

    def sees(self, text):
        """Whether the latest calls, enough to reach every pod, all got this answer."""
        return self.answers[-50:] == [text] * 50

    def _keep_calling(self):
        while not self._stopped.wait(0.01):
            self.answers.append(call(self._address))
