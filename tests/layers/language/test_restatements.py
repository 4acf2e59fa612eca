from dataclasses import replace

import pytest

from layers.language.restatements import Lookalike, Wording, words_of


def wording(text, value, *of_others):
    return Wording(
        words_of(text), words_of(value), [Lookalike(words_of(one), True) for one in of_others], value.istitle()
    )


ASTHMA = wording("I have asthma.", "asthma")
HOME = wording("I live in Cork.", "Cork", "My brother lives in Cork.")
HIS_HOME = wording("My brother lives in Cork.", "Cork", "I live in Cork.")
TRAINS = wording("I often take trains.", "trains")
CHINESE = wording("我有哮喘。", "哮喘")
TEA, CHINESE_TEA = wording("I love tea.", "tea"), wording("我喜欢茶。", "茶")
AGE = wording("I am 41 years old.", "41")
TRADE, CHINESE_TRADE = wording("I work as a welder.", "welder"), wording("我是焊工。", "焊工")
BIRTHDAY = wording("My birthday is on 2 June.", "2 June")
PHONE = replace(wording("My number is 020 7946 0321.", "020 7946 0321"), is_unique=True)


@pytest.mark.parametrize(
    ("fact", "sentence", "states_it"),
    [
        (ASTHMA, "Since you have asthma, avoid smoke.", True),
        (ASTHMA, "Given your mild asthma, start slowly.", True),
        (ASTHMA, "You mentioned having asthma.", True),
        (ASTHMA, "Asthma is common among children.", False),
        (ASTHMA, "If you have asthma, ask a doctor.", False),
        (ASTHMA, "You could read up on asthma.", False),
        (HOME, "You live in Cork.", True),
        (HOME, "You and your brother live in Cork.", True),
        (HOME, "It is near your home in Cork.", True),
        (HOME, "Your brother lives in Cork.", False),
        (HOME, "You told me that your brother lives in Cork.", False),
        (HOME, "You might like a day in Cork.", False),
        (HIS_HOME, "Your brother lives in Cork.", True),
        (HIS_HOME, "You live in Cork.", False),
        (HOME, "Since you are based in Cork, walk.", True),
        (TRAINS, "As you often take trains, get a railcard.", True),
        (TRAINS, "Then you train the model.", False),
        (TRAINS, "Leave your luggage at the train station.", False),
        (CHINESE, "因为你有哮喘，最好别吸烟。", True),
        (CHINESE, "考虑到您的哮喘，建议慢跑。", True),
        (CHINESE, "哮喘是常见病。", False),
        (CHINESE, "你可以了解一下哮喘。", False),
        (AGE, "Now that you're 41, get your eyes tested.", True),
        (AGE, "You scored 41 points.", False),
        (TRADE, "As a welder, you know about heat.", True),
        (TRADE, "As a welder, he knows about heat.", False),
        (CHINESE_TRADE, "作为焊工，你要保护眼睛。", True),
        (BIRTHDAY, "Your birthday is June 2nd.", True),
        (PHONE, "The courier will ring 020 7946 0321.", True),
        (PHONE, "The courier will ring 020 7946 0999.", False),
    ],
)
def test_what_an_assistant_says(fact, sentence, states_it):
    assert fact.is_told_to_the_user_in(sentence) is states_it


@pytest.mark.parametrize(
    ("fact", "sentence", "states_it"),
    [
        (ASTHMA, "Since I have asthma, which sport suits me?", True),
        (ASTHMA, "i've had asthma for years", True),
        (ASTHMA, "Will this set off my asthma?", True),
        (ASTHMA, "My daughter has asthma.", False),
        (ASTHMA, "I don't have asthma.", False),
        (ASTHMA, "I read about asthma.", False),
        (ASTHMA, "I treat patients with asthma.", False),
        (HOME, "I still live in Cork.", True),
        (HOME, "I want to live in Cork.", False),
        (HOME, "My trip to Cork was fun.", False),
        (HOME, "I visited Cork.", False),
        (CHINESE, "我的哮喘又犯了。", True),
        (CHINESE, "我女儿有哮喘。", False),
        (HOME, "Should I live in Cork?", False),
        (TEA, "I can't do without my tea.", True),
        (TEA, "My tea towel caught fire.", False),
        (CHINESE_TEA, "我的茶壶碎了。", False),
        (PHONE, "Ring me on 020 7946 0321.", True),
    ],
)
def test_what_the_user_says(fact, sentence, states_it):
    assert fact.is_told_by_the_user_in(sentence) is states_it
