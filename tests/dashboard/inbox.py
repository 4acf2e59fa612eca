"""Pressing the review inbox's buttons."""

import re
from html import unescape

LIST = "/console/review/"


def url_of(item):
    return f"{LIST}{item.pk}/"


def items_in(html):
    return [unescape(value) for value in re.findall(r'name="items" value="([^"]+)"', html)]


def form_at(client, url):
    """Load a page now, and return what presses one of its buttons later, with every item selected."""
    items = items_in(client.get(url).text.split("</h1>")[1])
    return lambda action, **fields: client.post(url, {"action": action, "items": items, **fields}, follow=True)


def press_undo(client, response):
    url, form = re.search(r'receipt" method="post" action="([^"]+)"(.*?)</form>', response.text, re.DOTALL).groups()
    action = re.search(r'name="action" value="(\w+)"', form)[1]
    return client.post(unescape(url), {"action": action, "items": items_in(form)}, follow=True)
