from django.apps import AppConfig


class WritingConfig(AppConfig):
    name = "services.writing"
    label = "consolidation"

    def ready(self) -> None:
        from layers.core.jobs import Handler, register
        from layers.episodic.summaries import SUMMARISE_TASK
        from layers.procedural.runs import LEARN_TASK
        from layers.working.posting import REMEMBER_TASK
        from services.writing import closing, distilling, expiring, messages, runs

        register(REMEMBER_TASK, Handler(step=messages.step, reset=messages.reset, blame=messages.blame))
        register(LEARN_TASK, Handler(step=runs.step))
        register(SUMMARISE_TASK, Handler(step=closing.step))
        register(expiring.TASK, Handler(step=expiring.step))
        register(distilling.TASK, Handler(step=distilling.step, reset=distilling.reset))
