from django.apps import AppConfig


class LifecycleConfig(AppConfig):
    name = "layers.lifecycle"

    def ready(self) -> None:
        from layers.core.jobs.handlers import Handler, register
        from layers.lifecycle import sweeping

        register(sweeping.TASK, Handler(step=sweeping.step))
