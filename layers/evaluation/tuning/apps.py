from django.apps import AppConfig


class TuningConfig(AppConfig):
    name = "layers.evaluation.tuning"

    def ready(self) -> None:
        from layers.core.jobs.handlers import Handler, register
        from layers.evaluation.tuning import fits

        register(fits.TASK, Handler(step=fits.step))
