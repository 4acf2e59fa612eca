import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.language.entities import find_entities

quick = settings(derandomize=True, max_examples=50, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dana flew to New York with Omar Haddad", ["Dana", "New York", "Omar Haddad"]),
        ("Visiting Lisbon was Priya’s idea", ["Lisbon", "Priya"]),
        ("Zbigniew said hello", ["Zbigniew"]),
        ("I bank with Bank of America", ["Bank of America"]),
        ("April said we leave in April", ["April"]),
        ("We read “The Salt Path” twice", ["The Salt Path"]),
        ("PostgreSQL v2.1 runs on my iPhone", ["PostgreSQL", "v2.1", "iPhone"]),
        ("My order is 4471, ticket AB-1234", ["4471", "AB-1234"]),
        ("I write C++ and Node.js", ["C++", "Node.js"]),
        ("I saw Oslo, then OSLO again", ["Oslo"]),
        ("我和张伟在读《三体》", ["张伟", "三体"]),
        ("她在星河科技公司上班，住在成都", ["星河科技公司", "成都"]),
        ("王老师推荐了Notion", ["王老师", "Notion"]),
        ("我叫林晓梅，订单号是88213", ["林晓梅", "88213"]),
    ],
)
def test_names_titles_and_codes_are_found_as_written(text: str, expected: list[str]) -> None:
    assert find_entities(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Wow! Yesterday was lovely. Cooking is fun.",
        "See you on Monday, or in July",
        "1. **Budget Planning**: start early\n2. **Sleep**: get more",
        "THIS IS NOT GOOD",
        'She said "see you later" at 5pm on the 3rd',
        "It's a 10-minute walk and costs 2000 dollars",
        "周末我很高兴，马上去超市",
        "我在一家互联网公司工作",
    ],
)
def test_ordinary_words_are_no_entities(text: str) -> None:
    assert find_entities(text) == []


def test_at_most_twenty_are_returned() -> None:
    assert find_entities(", ".join(f"AB-{number}" for number in range(50))) == [f"AB-{number}" for number in range(20)]


@quick
@given(st.text("ABDab .,'\"-1《》张伟在公司İ\n") | st.text())
def test_every_entity_is_a_piece_of_the_text(text: str) -> None:
    assert all(entity and entity in text for entity in find_entities(text))
    assert "KX-88214" in find_entities(f"It is order KX-88214 again.\n{text}")
