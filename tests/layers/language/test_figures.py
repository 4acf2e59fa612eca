import pytest

from layers.language.statements.figures import with_details


@pytest.mark.parametrize(
    ("text", "change", "changed"),
    [
        ("Dinner is on Friday at 7pm for four.", "Saturday", "Dinner is on Saturday at 7pm for four."),
        ("Dinner is on Friday at 7pm for four.", "9", "Dinner is on Friday at 9pm for four."),
        ("预算是五千块。", "八千", "预算是八千块。"),
        ("I like plums.", "9", None),
    ],
)
def test_a_detail_is_replaced_by_one_of_its_kind(text, change, changed):
    assert with_details(text, change) == changed


@pytest.mark.parametrize("piece", ["1", "1.", "1,"])
def test_a_very_long_figure_does_not_hide_the_details_after_it(piece):
    text = f"{piece * 30_000} on Friday"
    assert with_details(text, "Saturday") == text.replace("Friday", "Saturday")
