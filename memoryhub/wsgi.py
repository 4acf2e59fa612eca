"""The web application. Import it after forking: the embedder's threads do not survive a fork."""

import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")

application = get_wsgi_application()


def _warm_up() -> None:
    """Do now what the first request would otherwise wait for."""
    from layers.core import inference  # needs the apps to be loaded
    from memoryhub import telemetry

    import_module(settings.ROOT_URLCONF)
    telemetry.configured()
    inference.warm_up()


_warm_up()
