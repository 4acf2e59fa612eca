from django.apps import AppConfig


class RefinementConfig(AppConfig):
    name = "layers.refinement"

    def ready(self) -> None:
        from layers.core.jobs.handlers import Handler, register
        from layers.refinement import errands, job

        register(errands.TASK, Handler(step=job.step, reset=job.reset))
