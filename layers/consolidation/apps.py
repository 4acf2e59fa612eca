from django.apps import AppConfig


class ConsolidationConfig(AppConfig):
    name = "layers.consolidation"

    def ready(self) -> None:
        from layers.consolidation import closing, distilling, expiring, practising, remembering
        from layers.core.jobs.handlers import Handler, register
        from layers.episodic.summaries import SUMMARISE_TASK
        from layers.procedural.runs import LEARN_TASK
        from layers.working.posting import REMEMBER_TASK

        register(REMEMBER_TASK, Handler(step=remembering.step, reset=remembering.reset, blame=remembering.blame))
        register(LEARN_TASK, Handler(step=practising.step))
        register(SUMMARISE_TASK, Handler(step=closing.step))
        register(expiring.TASK, Handler(step=expiring.step))
        register(distilling.TASK, Handler(step=distilling.step, reset=distilling.reset))
