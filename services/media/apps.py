"""The Django app, which registers the job that reads files, and has a file deleted with its row."""

from django.apps import AppConfig
from django.db.models.signals import post_delete


class MediaConfig(AppConfig):
    name = "services.media"

    def ready(self) -> None:
        from layers.core.jobs import Handler, register
        from services.media import files, job

        register(job.TASK, Handler(step=job.step, reset=job.reset, blame=job.blame))
        # A signal, because most rows go by cascade, with their user.
        post_delete.connect(files.remove_on_commit, sender=self.get_model("Attachment"))
