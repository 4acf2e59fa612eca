"""The Django app, which registers the sweep's job."""

from django.apps import AppConfig


class ForgettingConfig(AppConfig):
    name = "services.forgetting"
    label = "lifecycle"

    def ready(self) -> None:
        from layers.core.jobs import Handler, register
        from services.forgetting import sweep

        register(sweep.TASK, Handler(step=sweep.step))
