from datetime import UTC, datetime, timedelta

import pytest

from layers.semantic.models import Card

pytestmark = pytest.mark.smoke


def current():
    return list(Card.objects.filter(ending="").values_list("memory__text", "memory__kind"))


@pytest.mark.parametrize(
    ("fact", "ending", "kind"),
    [
        ("I work at Stripe.", "I lost my job.", "profile"),
        ("My wife is Anna.", "Anna and I got divorced.", "relation"),
        ("I have a dentist appointment on Friday.", "I cancelled the dentist appointment.", "state"),
        ("Always answer in French.", "Switch back to English.", "instruction"),
        ("Never use emojis.", "You can use emojis again.", "instruction"),
    ],
)
def test_an_ending_counts_though_it_arrives_before_its_fact(tell, fact, ending, kind):
    for days_ago, text in ((1, ending), (2, fact)):
        tell({"text": text, "at": datetime.now(UTC) - timedelta(days=days_ago)}, conversation=str(days_ago))
    assert current() == [(ending, kind)]


def test_one_speaker_does_not_cancel_the_appointment_of_another(tell):
    tell({"text": "I have a dentist appointment on Friday.", "name": "Ines"})
    tell({"text": "I cancelled my dentist appointment.", "name": "Bo"})
    assert len(current()) == 2


def test_a_fact_and_its_ending_may_come_in_one_post(tell):
    tell("I work at Stripe.", "I lost my job.")
    assert current() == [("I lost my job.", "profile")]
