"""The web application. Import it after forking: the embedder's threads do not survive a fork."""

import os
from importlib import import_module

from django.core.wsgi import get_wsgi_application

from memoryhub.security.requests import with_readable_charset

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")

application = with_readable_charset(get_wsgi_application())
import_module("memoryhub.warming").warm_up()  # needs the apps to be loaded
