"""Turns that were said some days ago, and the cards that a user has."""

from datetime import timedelta

from django.utils import timezone

from layers.semantic.models import Card


def said(text, days_ago, **fields):
    return {"text": text, "at": timezone.now() - timedelta(days=days_ago), **fields}


def current_cards(**filters):
    current = Card.objects.filter(memory__state__in=["active", "disputed"], **filters)
    return list(current.select_related("memory").order_by("memory__at", "pk"))


def current_texts(**filters):
    return [card.memory.text for card in current_cards(**filters)]
