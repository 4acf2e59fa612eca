import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.core import inference
from layers.language.statements.gate import asserted_sentences, judge
from layers.language.statements.kinds import Kind


def verdict_on(sentence, asked=""):
    (vector,) = inference.embedder().embed_passages([sentence])
    return judge(sentence, vector, inference.heads(), asked)


@pytest.mark.parametrize(
    "text",
    [
        "Always write to me in Dutch.",
        "Could you always answer in one paragraph?",
        "If I ask for a recipe, always give weights in grams.",
        "Every hotfix must be logged first.",
        "Hugo reports to Amara.",
        "He moved to Cusco.",
        "The audit is on Thursday.",
        "Make it 8 instead.",
        "Sorry, I mistyped, my name is Ilse.",
        "Allergic to mustard.",
        'I loved "The Remains of the Day".',
        'Call me "Captain".',
        "Speaking of rugby, I love it.",
        "不吃蒜",
        "改成周二",
        "以后都用日语回答",
    ],
)
def test_an_assertion_is_kept_whole(text):
    assert asserted_sentences(text) == [text]


@pytest.mark.parametrize(
    ("text", "asserted"),
    [
        ("I'm coeliac, what can I bake?", ["I'm coeliac"]),
        ("I'm allergic to soy so which sauce is safe?", ["I'm allergic to soy"]),
        ("Which bike suits me, given that I live on a hill?", ["I live on a hill"]),
        ("Suggest a hike, my knees are bad.", ["my knees are bad."]),
        ("I don't eat lamb, recommend a stew.", ["I don't eat lamb"]),
        ("Hello! Speaking of bridges, I love Porto. Have you been?", ["I love Porto."]),
        ("I use Zig.\n```\n// I hate this. We live here.\n```", ["I use Zig."]),
        ("我不吃姜，晚饭做什么好？", ["我不吃姜"]),
        ("你好！我住在珠海！有什么好玩的？", ["我住在珠海！"]),
    ],
)
def test_the_asserted_part_is_taken_from_among_the_rest(text, asserted):
    assert asserted_sentences(text) == asserted


@pytest.mark.parametrize(
    "text",
    [
        "Am I allergic to anything?",
        "If I owned a horse I would ride daily.",
        "I wish I lived by the sea.",
        'My aunt said "I adore Wagner. I live for it."',
        "Proofread this: I am a pilot. I live in Lima.",
        "Pretend you are a knight. I am your squire.",
        "Write a limerick about my goldfish.",
        "I need some help with my tax return.",
        "my_list = [1, 2]",
        "I love that suggestion!",
        "I have to run now.",
        "Thanks a lot!",
        "Copper conducts heat well.",
        "要是我有一只猫就好了。",
        "把这句话翻译成英文：我讨厌下雨。",
        "帮我写一封请假邮件",
    ],
)
def test_what_the_speaker_does_not_assert_is_dropped(text):
    assert asserted_sentences(text) == []


PIECES = [
    "I ",
    "love ",
    "my ",
    "so ",
    "what ",
    "if ",
    "always ",
    "Speaking of ",
    "我",
    "İ",
    *"，,.?？！\"'“\n:-",
    "```",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join))
def test_whatever_is_kept_is_a_trimmed_piece_of_the_text_in_order(text):
    position = 0
    for sentence in asserted_sentences(text, asked="What do you enjoy?"):
        assert sentence and sentence == sentence.strip()
        position = text.index(sentence, position) + len(sentence)


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        ("I live in Tromsø.", Kind.PROFILE),
        ("I can't stand celery.", Kind.PREFERENCE),
        ("I'm allergic to walnuts.", Kind.CONSTRAINT),
        ("Never suggest dishes with prawns.", Kind.CONSTRAINT),
        ("Always answer in Polish.", Kind.INSTRUCTION),
        ("We decided to use RabbitMQ.", Kind.DECISION),
        ("The interview is on Monday at 11.", Kind.PLAN),
        ("Greta is my niece.", Kind.RELATION),
        ("I'm in Tunis until Saturday.", Kind.STATE),
        ("我喜欢听京剧。", Kind.PREFERENCE),
        ("我对鸡蛋过敏。", Kind.CONSTRAINT),
        ("以后都用法语回答。", Kind.INSTRUCTION),
    ],
)
def test_a_lasting_statement_is_told_by_kind(sentence, kind):
    verdict = verdict_on(sentence)
    assert verdict.probability >= 0.5
    assert (verdict.kind, verdict.needs_question) == (kind, False)


@pytest.mark.parametrize(
    "sentence",
    ["I popped to the chemist earlier.", "It fills me with joy.", "I think I'll try the soup.", "我今天有点困。"],
)
def test_a_passing_remark_does_not_last(sentence):
    assert verdict_on(sentence).probability < 0.5


def test_a_reason_lasts_only_as_the_answer_to_a_question_of_taste():
    reason, asked = "Her melodies are so haunting.", "What do you like about her songs?"
    assert verdict_on(reason).probability < 0.5
    assert verdict_on(reason, "What do you think comes next?").probability < 0.5
    verdict = verdict_on(reason, asked)
    assert verdict.probability >= 0.5
    assert (verdict.kind, verdict.needs_question) == (Kind.PREFERENCE, True)
    assert verdict_on("Hmm, that's a tough question.", asked).probability < 0.5
