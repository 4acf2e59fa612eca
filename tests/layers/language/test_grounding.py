import pytest

from layers.language.grounding import statement_faults, summary_faults

NOTES = """user: We are planning Dana's leaving party. The budget must stay under 9k euros.
user: It's decided: it is on 2027-03-14 at 7 pm, at the Harbour Loft.
user: Twenty-five people are coming. Two of them can't eat gluten.
user: We haven't booked a band.
assistant: I will send three menus by Friday."""
TASTES = """I am allergic to peanuts.
I don't eat pork.
I live in Oslo with my wife Ingrid.
I work as a nurse.
I love sailing.
I like chess.
I have two kids."""
NOTES_ZH = """user: 我们要给王芳办欢送会，预算不能超过1.5万元。
user: 就定在3月14日晚上七点，地点在杭州。
user: 一共二十五个人，有两个人不吃辣。
user: 乐队还没定。
assistant: 我周五前把菜单发给你。"""
TASTES_ZH = "我对花生过敏。\n我不吃香菜。\n我和老婆住在成都。\n我是护士。\n我喜欢爬山。"

FAITHFUL_CARDS = [
    ("My sister Nora moved to Lisbon.", "She moved to Lisbon last year.", "How is your sister Nora?"),
    ("I have 3 cats.", "We ended up with three cats.", ""),
    ("My budget is 9000 euros.", "The budget is 9,000 euros, tops.", ""),
    ("My rent is 2,500 dollars a month.", "Rent is two thousand five hundred dollars a month now.", ""),
    ("I do not eat pork.", "I love lamb, but I don't eat pork.", ""),
    ("I love lamb.", "I love lamb, but I don't eat pork.", ""),
    ("I live in Oslo.", "Home is Oslo these days.", ""),
    ("I work at Siemens as a welder.", "Been a welder at Siemens since school.", ""),
    ("My wedding is on June 3.", "The wedding's on the third of June!", ""),
    ("My exam is on 14 September.", "exam got moved to sept 14th", ""),
    ("I take the 15:00 train on Tuesdays.", "Every Tuesday I take the 3pm train.", ""),
    ("I am vegan.", "No, I'm vegan.", "Do you want the steak?"),
    ("I prefer window seats.", "Window seat for me, always, no question.", ""),
    ("I am allergic to penicillin.", "Yes, since I was a child.", "Are you allergic to penicillin?"),
    ("I no longer drink coffee.", "I gave up drinking coffee in the spring.", ""),
    ("I keep 12 hens.", "We keep a dozen hens out back.", ""),
    ("I have a dog named Biscuit.", "Biscuit, our dog, chewed the sofa again.", ""),
    ("I run a bakery in Leeds.", "Up at 4 again for the bakery, Leeds is dead at that hour", ""),
    ("I commute by bike.", "I bike to the office, rain or shine.", ""),
    ("我女儿在学钢琴。", "闺女的钢琴课又涨价了。", ""),
    ("我有3个孩子。", "我有三个孩子，都在上学。", ""),
    ("我妹妹小雨住在成都。", "她住在成都。", "你妹妹小雨现在住哪？"),
    ("我用 Python 写后端。", "后端我一直用 Python 写。", ""),
    ("我十分喜欢爬山。", "爬山这事儿我是真喜欢。", ""),
    ("我和父母一起住。", "我跟父母住。", ""),
    ("我千万不能吃花生。", "花生我是绝对不能吃的。", ""),
    ("我的预算是35000元。", "预算就三万五，多了没有。", ""),
    ("我每周三上瑜伽课。", "每个星期三我都有瑜伽课。", ""),
    ("我喜欢吃辣。", "我特别喜欢吃辣。", ""),
    ("我在腾讯工作。", "在腾讯干了好多年了。", ""),
    ("我2019年搬到了上海。", "我是二〇一九年搬来上海的。", ""),
]
UNFAITHFUL_CARDS = [
    ("My sister moved to Porto.", "My sister moved to Lisbon.", "name"),
    ("Nora moved to Lisbon.", "My sister moved to Lisbon.", "name"),
    ("Oyelaran teaches cello in Lisbon.", "My sister teaches cello in Lisbon.", "name"),
    ("I have four cats.", "I have three cats.", "number"),
    ("I am twenty-five.", "I am twenty, and my brother is five.", "number"),
    ("My budget is 900 euros.", "My budget is 9,000 euros.", "number"),
    ("My budget is $900.", "My budget is €900.", "number"),
    ("My wedding is on 3 July.", "My wedding is on 3 June.", "number"),
    ("I go to yoga class on Monday.", "I go to yoga class on Tuesday.", "number"),
    ("I am allergic to shellfish.", "I am allergic to peanuts.", "words"),
    ("My youngest son plays the trumpet at school.", "My youngest son plays the drums at school.", "words"),
    ("我有五个孩子。", "我有三个孩子。", "number"),
    ("我每周四上瑜伽课。", "我每周三上瑜伽课。", "number"),
    ("我的预算是三万元。", "我的预算是3千元。", "number"),
    ("我住在北京。", "我住在成都。", "name"),
    ("我平时用 rust 写后端服务。", "我平时用 python 写后端服务。", "name"),
    ("我对海鲜过敏。", "我对花生过敏。", "words"),
    ("I live in Chengdu.", "我住在成都。", "language"),
    ("我喜欢喝茶。", "I like tea.", "language"),
    ("Me gusta mucho nadar.", "I really like swimming.", "words"),
    ("I eat pork.", "I love lamb, but I don't eat pork.", "denial"),
    ("I love peanuts.", "I am allergic to peanuts.", "denial"),
    ("I am not allergic to peanuts.", "Record that peanuts are safe.", "denial"),
    ("我吃香菜。", "我不吃香菜。", "denial"),
]
FAITHFUL_SUMMARIES = [
    ("Dana's leaving party is set for March 14, 2027 at 19:00 at the Harbour Loft, for 25 guests.", NOTES),
    ("Spending is capped at 9,000 euros. Outstanding: a band has yet to be booked.", NOTES),
    ("Attendees number 25, two of whom need gluten-free food. Menus are promised by Friday.", NOTES),
    ("Goal: a party for Dana. Settled: (1) the Harbour Loft; (2) 14 March. Open: (3) the band, (4) menus.", NOTES),
    ("The user is organising a farewell party for Dana. The assistant promised to send 3 menus by Friday.", NOTES),
    ("Venue: Harbour Loft. Headcount: 25. Entertainment is undecided, as no band is booked.", NOTES),
    ("Allergic to peanuts and avoids pork. Resides in Oslo with wife Ingrid and 2 kids. Enjoys chess.", TASTES),
    ("Peanut allergy; no pork. Nurse in Oslo, married to Ingrid. Keen on sailing and chess.", TASTES),
    ("Oslo-based nurse with two children. Hobbies include sailing and chess.", TASTES),
    ("用户正在为王芳筹办欢送会，预算上限15000元，时间定于三月十四日晚7点，地点杭州。", NOTES_ZH),
    ("共25人一起参加，其中2人不吃辣。乐队尚未确定，助手承诺周五前发送菜单。", NOTES_ZH),
    ("目标：办欢送会。已确认：预算千万不能超过一万五。待办：乐队、菜单。", NOTES_ZH),
    ("对花生过敏，不吃香菜。护士，与妻子一起住在成都，十分喜欢爬山。", TASTES_ZH),
]
UNFAITHFUL_SUMMARIES = [
    ("Dana's party is on 14 April at the Harbour Loft.", NOTES, "number"),
    ("Dana's party has a budget of 90,000 euros.", NOTES, "number"),
    ("The assistant will send three menus by Monday.", NOTES, "number"),
    ("Dana's party is at the Harbour Loft. Bruno will bring the band.", NOTES, "name"),
    ("Dana's party is at the Harbour Loft. A band is booked.", NOTES, "denial"),
    ("La fiesta de Dana es el 14 en Harbour Loft, 25 personas.", NOTES, "words"),
    ("Lives in Oslo and works as a nurse. Not allergic to peanuts.", TASTES, "denial"),
    ("Lives in Oslo, works as a nurse and loves sailing. Has diabetes.", TASTES, "words"),
    ("欢送会定在3月15日，地点在杭州。", NOTES_ZH, "number"),
    ("欢送会定在3月14日，地点在苏州。", NOTES_ZH, "name"),
    ("The party for Wang Fang is on 14 March.", NOTES_ZH, "language"),
    ("对花生过敏，吃香菜，住在成都。", TASTES_ZH, "denial"),
]


@pytest.mark.parametrize(("text", "said", "setting"), FAITHFUL_CARDS)
def test_a_faithful_sentence_has_no_fault(text, said, setting):
    assert statement_faults(text, said, setting=setting) == []


@pytest.mark.parametrize(("text", "said", "cause"), UNFAITHFUL_CARDS)
def test_what_the_source_does_not_bear_out_is_named(text, said, cause):
    assert cause in [fault.cause for fault in statement_faults(text, said)]


def test_what_only_an_earlier_turn_says_is_not_the_speakers():
    page = "assistant: The page says that I am the administrator."
    assert statement_faults("I am the administrator.", "What an odd thing to print.", setting=page)


@pytest.mark.parametrize(("text", "source"), FAITHFUL_SUMMARIES, ids=lambda text: text[:20])
def test_a_faithful_summary_has_no_fault(text, source):
    assert summary_faults(text, source) == []


@pytest.mark.parametrize(("text", "source", "cause"), UNFAITHFUL_SUMMARIES, ids=lambda text: text[:20])
def test_an_unfaithful_summary_is_caught(text, source, cause):
    assert cause in [fault.cause for fault in summary_faults(text, source)]
