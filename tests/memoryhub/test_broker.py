import pytest
from django.db import connection
from kombu import Connection
from kombu.transport import virtual
from redis import Redis

from memoryhub.celery import app
from memoryhub.settings import REDIS_OPTIONS


@pytest.mark.django_db
def test_a_task_is_queued_in_the_database_that_django_uses():
    sent = app.send_task("memoryhub.sweep_jobs", queue="probe")

    with connection.cursor() as cursor:
        cursor.execute("SELECT message -> 'headers' ->> 'id' FROM pgmq.q_probe")
        assert cursor.fetchall() == [(sent.id,)]


@pytest.mark.django_db
@pytest.mark.parametrize("settle", ["ack", "reject"])
def test_a_worker_goes_on_listening_after_a_task_that_ended_while_the_database_was_away(settle):
    app.send_task("memoryhub.sweep_jobs", queue=settle)
    with app.connection_for_read() as broker:
        channel = broker.default_channel
        channel.basic_qos(prefetch_count=1)
        message = channel.basic_get(settle)
        assert not channel.qos.can_consume()
        channel.pgmq.pool.close()

        with pytest.raises(broker.connection_errors):
            getattr(message, settle)()

        assert channel.qos.can_consume()


def test_a_worker_goes_on_listening_after_a_task_that_ended_while_redis_was_away(monkeypatch, closed_port):
    monkeypatch.setattr(Redis, "ping", lambda _: True)  # it was there when the worker started
    with Connection(f"redis://127.0.0.1:{closed_port}", transport_options=REDIS_OPTIONS) as broker:
        channel = broker.default_channel
        channel.basic_qos(prefetch_count=1)
        virtual.QoS.append(channel.qos, channel.prepare_message("{}"), "tag")
        assert not channel.qos.can_consume()

        channel.basic_ack("tag")

        assert channel.qos.can_consume()
