from django.apps import AppConfig
from django.db.models.signals import post_delete


class MediaConfig(AppConfig):
    name = "layers.media"

    def ready(self) -> None:
        from layers.core.jobs.handlers import Handler, register
        from layers.media import files, remembering

        register(remembering.TASK, Handler(step=remembering.step, reset=remembering.reset, blame=remembering.blame))
        # A signal, because most rows go by cascade, with their user.
        post_delete.connect(files.remove_on_commit, sender=self.get_model("Attachment"))
