import pytest

from layers.language.entities import ids_in


@pytest.mark.parametrize(
    ("request_", "text", "is_sibling"),
    [
        ("Where is order 8850?", "Order #5108 is packed.", True),
        ("Where is order number 8850?", 'get_order({"id": "5108"})', True),
        ("Has KT-4410 shipped?", "kt-9002 was lost", True),
        ("订单8850到哪了", "订单号5108已发货", True),
        ("Where is order 8850?", "The order cost 5108 yen.", False),
        ("Has KT-4410 shipped?", "The part is AB-9002.", False),
        ("Is my rent 1300?", "My rent is 1275.", False),
        ("What happened in summer 2024?", "I moved in summer 2023.", False),
    ],
)
def test_another_id_of_a_series_is_told_from_an_amount_or_a_year(request_, text, is_sibling):
    assert any(one.has_sibling_in(text) for one in ids_in(request_)) == is_sibling
