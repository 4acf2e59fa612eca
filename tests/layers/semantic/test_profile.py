import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from layers.core.workspaces import ensure_end_user
from layers.semantic.profile import describe, profile_of

pytestmark = pytest.mark.smoke

SECTIONS = {
    "likes": "I love figs.",
    "dislikes": "I hate cilantro.",
    "constraints": "I am allergic to peanuts.",
    "instructions": "Always answer in French.",
    "plans": "My exam is on Friday at 9.",
    "states": "I have the flu this week.",
    "other": "I swim every Tuesday.",
}


@pytest.fixture
def profile(workspace):
    return lambda **options: profile_of(end_user=ensure_end_user(workspace=workspace, user_id="ada"), **options)


def values(found):
    return {name: [card.value for card in cards] for name, cards in found.properties.items()}


def test_each_current_card_of_the_user_has_its_place(tell, profile):
    tell(*SECTIONS.values(), "I live in Oslo.", "I moved to Rome.", "My sister Nora lives in Lima.")
    found = profile()
    assert {name: [card.memory.text for card in getattr(found, name)] for name in SECTIONS} == {
        name: [text] for name, text in SECTIONS.items()
    }
    assert values(found) == {"allergy": ["peanuts"], "home": ["Rome"]}
    nora = next(edge.target for edge in found.relations if edge.type == "sister")
    assert values(describe(entity=nora)) == {"home": ["Lima"]}


def test_each_named_speaker_has_a_profile_of_their_own(tell, profile):
    tell({"name": "Maya", "text": "I live in Oslo."}, {"name": "李明", "text": "我住在杭州。"})
    assert (sorted(profile().speakers), values(profile())) == (["Maya", "李明"], {})
    assert (values(profile(speaker="maya")), values(profile(speaker="李明"))) == (
        {"home": ["Oslo"]},
        {"home": ["杭州"]},
    )


def test_more_cards_take_no_more_queries(tell, profile):
    def queries():
        with CaptureQueriesContext(connection) as made:
            found = profile()
            shown = [str(card) for edge in found.relations for card in edge.cards] + [*map(str, found.likes)]
        return len(shown), len(made)

    tell("I live in Oslo.")
    few = queries()
    tell(*SECTIONS.values(), "I live in Rome.", "My manager is Dana.", "I work at Acme.")
    many = queries()
    assert many[0] > few[0]
    assert many[1] == few[1]
