"""The Celery app, which takes its settings from Django's."""

import os
import sys

from celery import Celery, signals
from django.db import close_old_connections

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")
# Django's checks import every view, which costs each worker time and memory.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

# Celery puts the current folder first on the path, where one named like a package of ours would be imported instead.
_path = list(sys.path)
app = Celery("memoryhub")
sys.path[:] = _path
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
# Web threads look tasks up through the default app; the current one is set for the importing thread only.
app.set_default()


def keep_django_logging(**_: object) -> None:
    """Do nothing: Celery leaves logging alone as soon as this signal has a receiver."""


def check_connections(**_: object) -> None:
    """Test the database connection that was kept from the last task, and replace it if it has died."""
    close_old_connections()


signals.setup_logging.connect(keep_django_logging)
signals.task_prerun.connect(check_connections)
