from celery import shared_task

from layers.transfer.imports import erasures, service


@shared_task(name="memoryhub.tidy_imports")
def tidy_imports() -> None:
    erasures.catch_up_everywhere()
    service.tidy()
