import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.language.statements.claim import Step
from layers.language.statements.details import with_details
from layers.language.statements.parsing import parse, side_claims
from layers.language.statements.replies import read_reply


@pytest.mark.parametrize(
    ("sentence", "attribute", "value", "stance", "marker"),
    [
        ("I've relocated to Cape Town for work.", "home", "Cape Town", 1, "change"),
        ("I'm no longer vegetarian.", "diet", "vegetarian", -1, "change"),
        ("My number changed, it's 555 0202 now.", "phone", "555 0202", 1, "change"),
        ("Sushi is my favourite food.", "favourite food", "Sushi", 1, ""),
        ("Not a fan of mushrooms.", "likes", "mushrooms", -1, ""),
        ("We migrated the frontend to React.", "frontend framework", "React", 1, "switch"),
        ("Sorry, typo, my name is Joan.", "name", "Joan", 1, "correction"),
        ("Dana is my dentist.", "dentist", "Dana", 1, ""),
        ("我跳槽去阿里了。", "employer", "阿里", 1, "change"),
        ("我在深圳工作。", "work place", "深圳", 1, ""),
        ("我的地址变了，现在是中山路5号。", "address", "中山路5号", 1, "change"),
        ("榴莲我不喜欢。", "likes", "榴莲", -1, ""),
        ("我的经理是王芳。", "manager", "王芳", 1, ""),
    ],
)
def test_a_sentence_is_read_as_an_attribute_of_its_speaker(sentence, attribute, value, stance, marker):
    (claim,) = parse(sentence)
    assert (claim.about, claim.attribute, claim.value) == ((), attribute, value)
    assert (claim.stance, claim.marker) == (stance, marker)


@pytest.mark.parametrize(
    ("sentence", "about"),
    [
        ("My brother's just moved to Zurich.", (Step("brother"),)),
        ("My neighbour Tom keeps bees.", (Step("neighbour", "Tom"),)),
        ("Standup is at 10 from now on.", (Step("standup"),)),
        ("我同事生日是六月十三号。", (Step("colleague"),)),
        ("周会的时间改到周四了。", (Step("周会"),)),
    ],
)
def test_a_sentence_about_someone_else_is_not_about_the_speaker(sentence, about):
    assert parse(sentence)[0].about == about


@pytest.mark.parametrize(
    ("sentence", "attribute", "about"),
    [
        ("我养了一只猫，叫豆豆。", "cat", ()),
        ("我有一个女儿，今年五岁，喜欢画画。", "likes", (Step("daughter"),)),
        ("我有个妹妹，住在杭州。", "home", (Step("younger sister"),)),
        ("我养了一只猫，住在杭州。", "home", ()),
    ],
)
def test_a_chinese_clause_goes_on_about_whoever_was_just_introduced(sentence, attribute, about):
    last = parse(sentence)[-1]
    assert (last.attribute, last.about) == (attribute, about)


@pytest.mark.parametrize(
    "sentence", ["My job is stressful.", "Painting is a fun way to express myself.", "I haven't tried it yet."]
)
def test_a_remark_has_no_lasting_shape(sentence):
    assert [claim.kind for claim in parse(sentence)] == [""]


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


PIECES = "I |my |we |is |not |sister|'s |Dana |moved to |like |it|, |and |now |9|Friday|instead of |.|(|\\|\n"
PIECES += "|我|的|是|不|了|，|妹妹|王芳|改成|喜欢|在|住|时间|🙂"
jumbles = st.lists(st.sampled_from(PIECES.split("|")), min_size=1, max_size=12).map("".join)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(jumbles, jumbles)
def test_any_jumble_of_words_is_read_without_error(text, question):
    claims = parse(text)
    assert claims and all(claim.stance in (-1, 1) and len(claim.text) <= 2 * len(text) for claim in claims)
    assert set(side_claims(text)) <= {"occupation", "employer", "home"}
    assert (reply := read_reply(text, question)) is None or reply.text == f"{question} — {text}"


@pytest.mark.parametrize("piece", ["1", "1.", "1,"])
def test_a_very_long_figure_does_not_hide_the_details_after_it(piece):
    text = f"{piece * 30_000} on Friday"
    assert with_details(text, "Saturday") == text.replace("Friday", "Saturday")
