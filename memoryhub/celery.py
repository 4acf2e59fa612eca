import os

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")
# Django's checks import every view, which costs each worker time and memory.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

app = Celery("memoryhub")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
# Web threads look tasks up through the default app; the current one is set for the importing thread only.
app.set_default()


def keep_django_logging(**_: object) -> None:
    """Celery leaves logging alone as soon as this signal has a receiver."""


signals.setup_logging.connect(keep_django_logging)
