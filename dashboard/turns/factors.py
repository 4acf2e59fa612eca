"""What each factor of the odds is called and what it means. The names are the fields of `layers.core.policy.Odds`."""

from django.utils.translation import gettext_lazy as _

from dashboard.turns.signals import OTHER, Signal, signal_named

FACTORS = {
    "base": Signal(OTHER, _("Base"), _("What every candidate starts from.")),
    "request": Signal(OTHER, _("The request"), _("How unlikely it is that any memory helps this request.")),
    "many": Signal(OTHER, _("A list or a count"), _("The request asks for every instance, so more are of use.")),
    "size": Signal(OTHER, _("Memories"), _("With more memories, more of them bear on a request.")),
    "card": Signal(OTHER, _("Card"), _("It is a card, not an episode.")),
    "far_knowledge": Signal(OTHER, _("Far knowledge"), _("It is the workspace's knowledge, and far from the request.")),
    "share": Signal(
        OTHER, _("Share of the scores"), _("How far its score is behind those of the other candidates together.")
    ),
    "place": Signal(OTHER, _("Place in the ranking"), _("How many candidates rank above it.")),
}


def factor_named(name: str) -> Signal:
    return FACTORS.get(name) or signal_named(name)
