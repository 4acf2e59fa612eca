from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.language.dates import find_periods, mentions_time
from layers.language.periods import Period

WEDNESDAY = date(2024, 5, 15)
quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def found(text: str, today: date = WEDNESDAY) -> str:
    """The periods of a text as "2024-05-06..2024-05-12", a single day by itself."""
    return " ".join(
        str(period.first) if period.first == period.last else f"{period.first}..{period.last}"
        for period in find_periods(text, today)
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I slept badly LAST NIGHT", "2024-05-14"),
        ("the parcel came the day before yesterday", "2024-05-13"),
        ("I ran this morning", "2024-05-15"),
        ("we met last Fri", "2024-05-10"),
        ("last Wednesday", "2024-05-08"),
        ("next Friday", "2024-05-17"),
        ("this Friday", "2024-05-17"),
        ("Tuesday last week", "2024-05-07"),
        ("two Fridays ago", "2024-05-03"),
        ("last week", "2024-05-06..2024-05-12"),
        ("last weekend", "2024-05-11..2024-05-12"),
        ("we painted the shed over the weekend", "2024-05-11..2024-05-12"),
        ("two weekends ago", "2024-05-04..2024-05-05"),
        ("last month", "2024-04-01..2024-04-30"),
        ("early next month", "2024-06-01..2024-06-10"),
        ("we sang together last year", "2023-01-01..2023-12-31"),
        ("last summer", "2023-06-01..2023-08-31"),
        ("last winter", "2023-12-01..2024-02-29"),
        ("last Christmas", "2023-12-25"),
        ("a few days ago", "2024-05-10..2024-05-13"),
        ("a couple of days ago", "2024-05-12..2024-05-13"),
        ("twenty-one days ago", "2024-04-24"),
        ("in three weeks", "2024-06-02..2024-06-08"),
        ("in the past two weeks", "2024-05-01..2024-05-15"),
        ("我前天到的", "2024-05-13"),
        ("大前天", "2024-05-12"),
        ("昨晚没睡好", "2024-05-14"),
        ("后天见", "2024-05-17"),
        ("上周五", "2024-05-10"),
        ("上个星期天", "2024-05-12"),
        ("下下周三", "2024-05-29"),
        ("这周末", "2024-05-18..2024-05-19"),
        ("上个月", "2024-04-01..2024-04-30"),
        ("下个月5号", "2024-06-05"),
        ("去年夏天", "2023-06-01..2023-08-31"),
        ("去年年底", "2023-09-01..2023-12-31"),
        ("今年上半年", "2024-01-01..2024-06-30"),
        ("三天前", "2024-05-12"),
        ("两周后", "2024-05-26..2024-06-01"),
        ("半年前", "2023-11-01..2023-11-30"),
        ("过去两周", "2024-05-01..2024-05-15"),
        ("我yesterday去了gym", "2024-05-14"),
    ],
)
def test_relative_expressions_count_from_today(text: str, expected: str) -> None:
    assert found(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on 9 March, 2021", "2021-03-09"),
        ("Tuesday, March 9, 2021", "2021-03-09"),
        ("Sept. 4th 2022", "2022-09-04"),
        ("the twenty-first of June 2020", "2020-06-21"),
        ("at 2022-11-30T08:00", "2022-11-30"),
        ("25/12/2022", "2022-12-25"),
        ("12/25/22", "2022-12-25"),
        ("October 2021", "2021-10-01..2021-10-31"),
        ("in 2017", "2017-01-01..2017-12-31"),
        ("mid-February 2023", "2023-02-11..2023-02-20"),
        ("at the end of March", "2024-03-21..2024-03-31"),
        ("the first week of October 2022", "2022-10-01..2022-10-07"),
        ("the last weekend of April 2023", "2023-04-29..2023-04-30"),
        ("the week before 10 June 2022", "2022-06-03..2022-06-09"),
        ("the Sunday before 10 June 2022", "2022-06-05"),
        ("two days after June 10, 2022", "2022-06-12"),
        ("五月三日", "2024-05-03"),
        ("２０２３年５月", "2023-05-01..2023-05-31"),
        ("二〇二一年十二月二十五日", "2021-12-25"),
        ("去年3月中旬", "2023-03-11..2023-03-20"),
        ("2022年6月10日的前一天", "2022-06-09"),
    ],
)
def test_calendar_dates_are_read_in_their_usual_forms(text: str, expected: str) -> None:
    assert found(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I saw the vet on Tuesday", "2024-05-14"),
        ("I'll see the vet on Tuesday", "2024-05-21"),
        ("I was ill. The exam is on Monday", "2024-05-20"),
        ("We married in June", "2023-06-01..2023-06-30"),
        ("We're moving in June", "2024-06-01..2024-06-30"),
        ("July 7th", "2023-07-07"),
        ("The lease ends on the 7th of July", "2024-07-07"),
        ("It happened on February 29", "2024-02-29"),
        ("我周一去了医院", "2024-05-13"),
        ("我周一要去医院", "2024-05-20"),
        ("我打算八月去旅行", "2024-08-01..2024-08-31"),
    ],
)
def test_the_tense_decides_between_past_and_future(text: str, expected: str) -> None:
    assert found(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("between August 11 and August 15 2021", "2021-08-11..2021-08-15"),
        ("between 3 and 9 May 2022", "2022-05-03..2022-05-09"),
        ("from December 28 to January 3, 2022", "2021-12-28..2022-01-03"),
        ("between March and June 2022", "2022-03-01..2022-06-30"),
        ("from 2015 to 2018", "2015-01-01..2018-12-31"),
        ("I'll be away from Monday to Thursday", "2024-05-20..2024-05-23"),
        ("April 3-5", "2024-04-03..2024-04-05"),
        ("2023年3月1日到4月2日", "2023-03-01..2023-04-02"),
    ],
)
def test_a_range_is_one_period(text: str, expected: str) -> None:
    assert found(text) == expected


def test_separate_dates_come_in_order_of_appearance() -> None:
    assert found("Tomorrow I return what I bought yesterday") == "2024-05-16 2024-05-14"


def test_moving_a_date_is_not_a_range() -> None:
    assert found("We moved it from 2 May 2024 to 9 May 2024") == "2024-05-02 2024-05-09"


@pytest.mark.parametrize(
    "text",
    [
        "April said she would call",
        "May I come in?",
        "Theresa May resigned",
        "a present for June",
        "they march on",
        "option 2 may be cheaper",
        "it came in 2000 dollars over",
        "version 3.5",
        "add 1/2 cup",
        "3/4/2023",
        "30 February 2023",
        "I sat in the sun",
        "the last day of the trip",
        "I knitted it in three weeks",
        "一日三餐",
        "十分感谢",
        "坐5号线",
        "这说明天气不好",
        "他三十岁",
    ],
)
def test_names_amounts_and_ambiguous_forms_are_no_dates(text: str) -> None:
    assert found(text) == ""


@pytest.mark.parametrize(
    "text", ["I moved recently", "for three years", "since 2019", "at 5pm", "last Fri", "最近很忙", "学了三年"]
)
def test_vague_times_and_durations_mention_time(text: str) -> None:
    assert mentions_time(text)


@pytest.mark.parametrize("text", ["May I have the salt?", "It costs 2000 dollars", "十分好吃", "一日三餐", ""])
def test_other_texts_do_not_mention_time(text: str) -> None:
    assert not mentions_time(text)


@quick
@given(st.dates(date(1900, 1, 1), date(2099, 12, 31)), st.dates())
def test_a_full_date_means_the_same_on_any_day(day: date, today: date) -> None:
    for text in (day.isoformat(), f"{day:%B} {day.day}, {day.year}", f"{day.year}年{day.month}月{day.day}日"):
        assert find_periods(text, today) == [Period(day, day)]


PIECES = (
    "last|next|the week before|between|and|to|in|ago|a few|999|0|31st|29|february|may|2023|friday|weekend|years|winter|"
    "end of|first week of|tomorrow|上|下个月|周三|十|三十一|号|月|年|去年|前|到|半"
)


@quick
@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=8), st.sampled_from([date.min, WEDNESDAY, date.max]))
def test_any_jumble_of_date_words_on_any_day_gives_ordered_periods(pieces: list[str], today: date) -> None:
    for text in (" ".join(pieces), "".join(pieces)):
        periods = find_periods(f"{text}. It was signed on 2001-02-03.", today)
        assert Period(date(2001, 2, 3), date(2001, 2, 3)) in periods
        assert all(period.first <= period.last for period in periods)


def test_until_a_day_looks_ahead_unless_the_sentence_looks_back() -> None:
    wednesday = date(2025, 3, 5)
    assert find_periods("No meat for me until Sunday.", wednesday)[0].first == date(2025, 3, 9)
    assert find_periods("I stayed until Sunday.", wednesday)[0].first == date(2025, 3, 2)
