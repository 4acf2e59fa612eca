from django.apps import AppConfig


class EvaluationConfig(AppConfig):
    name = "layers.evaluation"

    def ready(self) -> None:
        from layers.core.jobs.handlers import Handler, register
        from layers.evaluation import runs, webhook

        register(runs.TASK, Handler(step=runs.step))
        register(webhook.TASK, Handler(step=webhook.step))
