from celery import shared_task

from services.transfer.imports import lifecycle


@shared_task(name="memoryhub.tidy_imports")
def tidy_imports() -> None:
    """Apply recent erasures to imports, and remove the files of those that failed or were abandoned."""
    lifecycle.catch_up_everywhere()
    lifecycle.tidy()
