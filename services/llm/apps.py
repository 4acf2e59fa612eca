from django.apps import AppConfig


class LlmConfig(AppConfig):
    name = "services.llm"
    label = "refinement"

    def ready(self) -> None:
        from layers.core.jobs import Handler, register
        from services.llm import job, llm_tasks

        register(llm_tasks.TASK, Handler(step=job.step, reset=job.reset))
