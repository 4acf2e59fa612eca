from django.apps import AppConfig


class EvaluationConfig(AppConfig):
    name = "services.evaluation"

    def ready(self) -> None:
        from layers.core.jobs import Handler, register
        from services.evaluation import alerts, runs

        register(runs.TASK, Handler(step=runs.step))
        register(alerts.TASK, Handler(step=alerts.step))
