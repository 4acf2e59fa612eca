from celery import shared_task

from services.transfer.imports import lifecycle


@shared_task(name="memoryhub.tidy_imports")
def tidy_imports() -> None:
    lifecycle.catch_up_everywhere()
    lifecycle.tidy()
