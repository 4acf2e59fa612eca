import pytest

from dashboard.display import url_of
from layers.core.models import Feedback
from tests.support.ageing import sweep

pytestmark = pytest.mark.smoke

TASTE, DINNER = "I love Thai curries.", "Can you suggest a restaurant for tonight?"
TRIFLE = "The boiler made an odd noise during the storm."


def test_a_turn_shows_what_was_masked_or_forgotten_and_offers_the_fix(staff, tell, ask):
    tell(TASTE, TRIFLE)
    sweep(91)
    first = ask(DINNER, conversation_id="talk").trace
    assert 'value="understood"' in staff.get(url_of(first)).text
    staff.post(url_of(first, "feedback"), {"memory": first.loaded[0], "verdict": "understood"})
    assert "Understood" in staff.get(url_of(Feedback.objects.get())).text
    turn = url_of(ask(DINNER, conversation_id="talk").trace)
    page = staff.get(turn, {"missing": TRIFLE}).text
    for words in ("has had the relevant memories already", "marked as understood", "below the line of", "Restore"):
        assert words in page
    assert "Masked in this conversation" in staff.get(turn, {"missing": TASTE}).text
