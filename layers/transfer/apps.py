from django.apps import AppConfig
from django.db.models.signals import post_delete, pre_delete
from django.utils.translation import gettext

from layers.transfer.formats.translation import translate_with


class TransferConfig(AppConfig):
    name = "layers.transfer"

    def ready(self) -> None:
        from layers.core.jobs.handlers import Handler, register
        from layers.core.models import Subject
        from layers.transfer.imports import erasures, folders, job, service
        from layers.transfer.models import Import

        register(service.TASK, Handler(step=job.step))
        # An erasure, in a lower layer, deletes the row by cascade and cannot know of its folder.
        post_delete.connect(folders.remove_on_commit, sender=Import)
        pre_delete.connect(erasures.on_user_deleted, sender=Subject)
        translate_with(gettext)
