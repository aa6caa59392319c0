"""A running `gitops-ctl ui`, as a program that has its URL sees it."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from tests.support.waiting import eventually


class WebView:
    def __init__(self, process):
        self.process = process
        self.url = eventually(lambda: process.stdout.endswith("\n") and process.stdout.strip())
        self.parts = urlsplit(self.url)

    def request(self, path, method="GET", **headers):
        """The response, with its body as .text."""
        with closing(HTTPConnection(self.parts.netloc, timeout=60)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def page(self, name, **params):
        response = self.request(f"{self.parts.path}api/{name}?{urlencode(params)}")
        assert response.status == 200, response.text
        return json.loads(response.text)
