"""Finding a card, and sending a memory's forms."""

from dashboard.display import url_of
from layers.core.models import Memory


def card(words):
    return Memory.objects.get(layer="semantic", text__contains=words)


def send(client, memory, edit, **fields):
    """As from a page that has just been opened. The memory is up to date afterwards."""
    memory.refresh_from_db()
    response = client.post(url_of(memory, edit), {"version": memory.version} | fields, follow=True)
    assert response.status_code == 200
    memory.refresh_from_db()
    return response
