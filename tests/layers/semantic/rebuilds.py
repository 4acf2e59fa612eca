"""What the tests of `reextract` say, and how they look at the result."""

from django.apps import apps

from layers.semantic.models import Card

OSLO, BERGEN, ROME = "I live in Oslo.", "I live in Bergen.", "I moved to Rome."
PEANUTS, JUNK = "I'm allergic to peanuts.", "What is the capital of Peru?"
NOTHING = "0 added, 0 removed, 0 changed"


def everything():
    models = [model for app in ("core", "working", "semantic") for model in apps.get_app_config(app).get_models()]
    return {
        model.__name__: {row[0]: repr(row) for row in model.objects.values_list("pk", *_columns(model))}
        for model in models
    }


def _columns(model):
    return [field.attname for field in model._meta.fields if field.name not in ("vector", "extractor")]


def card_of(text):
    return Card.objects.select_related("memory").filter(memory__text=text).latest("pk")
