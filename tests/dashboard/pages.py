"""Reading the console's pages as a person would."""

import re
from html import unescape

from django.utils.html import strip_tags

from dashboard.admin.base import ScopedAdmin
from dashboard.site import console

SCOPED = {admin.slug: model for model, admin in console._registry.items() if isinstance(admin, ScopedAdmin)}


def words(html):
    return " ".join(unescape(strip_tags(html.replace("><", "> <"))).split())


def read(client, url, **query):
    """The words of a page's main part."""
    response = client.get(url, query, follow=True)
    assert response.status_code == 200
    return words(re.search("<main.*</main>", response.text, re.DOTALL)[0])


def listed(client, slug, **query):
    return list(client.get(f"/console/{slug}/", query).context["cl"].result_list)
