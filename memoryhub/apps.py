"""The project's own Django app, which holds the commands and sets up Celery and the audit of sign-ins."""

from importlib import import_module

from django.apps import AppConfig


class MemoryHubConfig(AppConfig):
    name = "memoryhub"

    def ready(self) -> None:
        # Any process may publish a task, and must do so through the configured app.
        import_module("memoryhub.celery")
        # Before django-axes's receivers, so that ours hear of a failure before it locks the address out.
        import_module("memoryhub.security.audit")
