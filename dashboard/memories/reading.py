"""What the hub took a card's sentence to mean."""

from django.utils.translation import gettext

from dashboard.display import show
from dashboard.labels import domain_label, entity_label, term_label
from dashboard.links import anchor, entity_url
from layers.semantic.models import Card


def reading_of(card: Card) -> list[tuple[str, str]]:
    """Labels and their HTML. What the card leaves open is left out."""
    memory, entity = card.memory, card.entity
    claim = {
        gettext("About"): entity and anchor(entity_url(entity), entity_label(entity)),
        gettext("Attribute"): term_label(card.attribute),
        gettext("Value"): card.attribute and card.value,
        gettext("Stance"): gettext("Affirms") if card.stance > 0 else gettext("Denies or dislikes"),
        gettext("Context"): card.context,
    }
    standing = {
        gettext("Life domains"): [domain_label(domain) for domain in card.domains],
        gettext("Confidence"): memory.confidence,
        gettext("Stability"): card.get_stability_display(),
        gettext("Valid from"): memory.at,
        gettext("Valid until"): memory.valid_until or gettext("Further notice"),
        gettext("Origin"): card.get_origin_display(),
    }
    facts = claim | standing if memory.subject_id else standing
    return [(label, show(value)) for label, value in facts.items() if value]
