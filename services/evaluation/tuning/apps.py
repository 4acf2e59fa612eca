from django.apps import AppConfig


class TuningConfig(AppConfig):
    name = "services.evaluation.tuning"

    def ready(self) -> None:
        from layers.core.jobs import Handler, register
        from services.evaluation.tuning import jobs

        register(jobs.TASK, Handler(step=jobs.step))
