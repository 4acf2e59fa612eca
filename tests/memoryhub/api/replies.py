"""Reading the API's answers."""


def refused(reply):
    """The field that a 400 names."""
    assert reply.status_code == 400, reply.text
    return reply.json()["errors"][0]["attr"]


def ok(reply):
    assert reply.status_code in (200, 201), reply.text
    return reply.json()


def texts(memories):
    return [memory["text"] for memory in memories]
