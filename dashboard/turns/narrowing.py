"""Conditions on what a trace keeps as JSON."""

from django.db.models import FloatField, Func, Q
from django.db.models.lookups import GreaterThanOrEqual

from layers.core.models import Trace
from layers.recall.outcomes import Outcome


def loaded_from(layer: str) -> Q:
    return Q(candidates__rows__contains=[[layer, Outcome.LOADED]])


def searched_without(layer: str) -> Q:
    return Q(gate=Trace.Gate.PASSED) & ~loaded_from(layer)


def took_at_least(milliseconds: int) -> Q:
    template = "(SELECT sum(value::float) FROM jsonb_each_text(%(expressions)s))"
    return Q(GreaterThanOrEqual(Func("timings", template=template, output_field=FloatField()), milliseconds))
