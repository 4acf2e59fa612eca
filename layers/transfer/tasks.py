from celery import shared_task

from layers.transfer.imports import service


@shared_task(name="memoryhub.tidy_imports")
def tidy_imports() -> None:
    service.tidy()
