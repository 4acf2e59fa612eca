from importlib import import_module

from django.apps import AppConfig


class MemoryHubConfig(AppConfig):
    name = "memoryhub"

    def ready(self) -> None:
        # Any process may publish a task, and must do so through the configured app.
        import_module("memoryhub.celery")
