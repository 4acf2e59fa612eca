"""Doing now what a web process's first requests would otherwise wait for."""

from importlib import import_module

from django.conf import settings
from django.utils import timezone

from layers.core import inference
from memoryhub import telemetry
from services.recall.query import is_gated, needs_context, read_query

QUERIES = ("Where did I put the parcel last week?", "我上周把包裹放在哪里了？")


def warm_up() -> None:
    """Import the views, load the models and compile the readers' patterns."""
    import_module(settings.ROOT_URLCONF)
    telemetry.configured()
    inference.warm_up()
    # The readers compile their patterns at first use. A process that joins a busy hub would do so in every thread.
    for query in QUERIES:
        is_gated(query, speakers=())
        needs_context(query)
        read_query(query, at=timezone.now(), speakers=())
