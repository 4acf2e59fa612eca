import pytest
from django.db import connection

from memoryhub.celery import app


@pytest.mark.django_db
def test_a_task_is_queued_in_the_database_that_django_uses():
    sent = app.send_task("memoryhub.sweep_jobs", queue="probe")

    with connection.cursor() as cursor:
        cursor.execute("SELECT message -> 'headers' ->> 'id' FROM pgmq.q_probe")
        assert cursor.fetchall() == [(sent.id,)]
