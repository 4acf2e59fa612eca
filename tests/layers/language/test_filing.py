"""A card's words, from a stretch that the reader has placed roughly. Each stretch is marked as in the examples."""

import pytest

from layers.language.statements.filing import own_words, rejoined
from training.turns import parse_turn


def cards_of(marked):
    turn = parse_turn(marked.replace("[", "⟦profile does|").replace("]", "⟧"))
    claims = rejoined(turn.text, turn.claims)
    return [own_words(turn.text, claim, claims) for claim in claims]


@pytest.mark.parametrize(
    ("marked", "card"),
    [
        ("[On Tuesdays I also] teach two classes of beginners at the lido down the road from the station.", None),
        ("Most of [my clients are «dentists»].", None),
        ("[I grow «leeks»], kale, chard and beans.", None),
        ("[I keep «bees»], it's messy work", "I keep bees"),
        ("[I keep «bees» because] they calm me", "I keep bees"),
        ("haha yeah true [I keep «bees»] it's messy work", "I keep bees"),
        ("[I keep «bees»], which flowers should go in first?", "I keep bees"),
        ("Which flowers would suit a garden in which [I keep «bees»] through the long wet winters?", "I keep bees"),
        ("Write a toast for ⟦relation sibling|my brother «Anil»⟧.", "my brother Anil."),
        ("[Never use «emojis»], except in Slack.", None),
        ("It isn't true that [I have «a boat»].", None),
        ("I used to believe [I hate «olives»].", None),
        ("[So Young is «my wife»].", None),
        ("[My blood group is «O-»]", None),
        ("I work 9–5 [at «Acme»].", None),
        ("天气不错，[我养了«两只猫»]呢，你呢", "我养了两只猫呢"),
    ],
)
def test_a_card_is_a_whole_clause_and_no_more(marked, card):
    assert cards_of(marked) == [card or marked.translate(str.maketrans("", "", "[]«»"))]


def test_two_stretches_are_two_cards_only_where_a_clause_may_end():
    assert cards_of("[I live in «Oslo»] and [work at «Acme»].") == ["I live in Oslo", "work at Acme."]
    assert cards_of("[I decided to] [dye my hair «red»].") == ["I decided to dye my hair red."]
