from django.apps import AppConfig
from django.db.models.signals import post_delete, pre_delete
from django.utils.translation import gettext

from layers.language.text_files import translate_with


class TransferConfig(AppConfig):
    name = "services.transfer"

    def ready(self) -> None:
        from layers.core.jobs import Handler, register
        from layers.core.models import EndUser
        from services.transfer.imports import job, lifecycle, preview
        from services.transfer.models import Import

        register(lifecycle.TASK, Handler(step=job.step))
        # An erasure, in a lower layer, deletes the row by cascade and cannot know of its folder.
        post_delete.connect(preview.remove_on_commit, sender=Import)
        pre_delete.connect(lifecycle.on_user_deleted, sender=EndUser)
        translate_with(gettext)
