"""The requests that mem0's client makes, in this process."""

import json
from urllib.parse import urlencode

from django.test import Client

from layers.core.api_keys import create_key


class Caller(Client):
    def __init__(self, workspace, role="agent", **limits):
        key = create_key(workspace=workspace, role=role, actor="test", **limits)
        super().__init__(headers={"Authorization": f"Token {key}"})

    def send(self, method, path, body=None, **query):
        return self.generic(method, f"{path}?{urlencode(query)}", json.dumps(body or {}), "application/json")

    def call(self, method, path, body=None, **query):
        reply = self.send(method, path, body, **query)
        assert reply.status_code == 200, reply.content
        return reply.json()

    def refusal(self, method, path, body=None, **query):
        reply = self.send(method, path, body, **query)
        assert reply.status_code == 400, reply.content
        return reply.json()["detail"]

    def add(self, text, **fields):
        body = {"messages": [{"role": "user", "content": text}], **fields}
        return self.call("POST", "/v3/memories/add/", body)["results"]

    def texts(self, **filters):
        return [one["memory"] for one in self.call("POST", "/v3/memories/", {"filters": filters})["results"]]

    def search(self, query, filters, **fields):
        return self.call("POST", "/v3/memories/search/", {"query": query, "filters": filters, **fields})["results"]
