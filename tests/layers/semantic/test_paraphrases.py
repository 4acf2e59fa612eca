from layers.core.embeddings import Embeddings
from layers.core.models import Memory
from layers.core.policy import Policy, publish_policy
from layers.semantic.cards import rules_for
from layers.semantic.footprints import say_the_same
from layers.semantic.models import Card
from layers.working.models import Message
from services.forgetting.deleting import delete_memory
from tests.support.tables import tables_holding

SAME = [
    ("I have asthma.", "I'm asthmatic."),
    ("I listen to audiobooks on my commute.", "On my commute I listen to audiobooks."),
]
APART = [
    ("I swim before work", "I swim after work"),
    ("I prefer tea to coffee", "I prefer coffee to tea"),
    ("I take 1.5 mg of melatonin", "I take 15 mg of melatonin"),
    ("My budget is $500", "My budget is €500"),
    ("I love anime", "I love animals"),
    ("I like fish", "I like fishing"),
    ("I take vitamin A", "I take vitamin"),
    ("I write C++", "I write C"),
    ("I work with Joan", "I work with John"),
    ("I work at Acme", "I worked at Acme"),
    ("I have a doctor", "I am a doctor"),
    ("I like dogs", "Dogs like me"),
    ("I like olives", "I don't like olives"),
    ("I like jazz", "I like jazz on vinyl"),
    ("I keep the freezer at -18", "I keep the freezer at 18"),
    ("I have asthma.", "She is asthmatic."),
    ("I have asthma.", "I had asthma as a child."),
    ("I live in Cork.", "I want to live in Cork."),
    ("牛奶", "奶牛"),
    ("我喜欢喝酒", "我喜欢酒吧"),
]


def test_only_texts_that_differ_in_nothing_that_matters_say_the_same(workspace):
    pairs = SAME + APART
    same = say_the_same(pairs, rules_for(workspace, Embeddings(workspace.pk, None)))
    assert [pair for pair, is_same in zip(pairs, same, strict=True) if is_same] == SAME


def said():
    return list(Message.objects.order_by("pk").values_list("text", flat=True))


def test_a_deletion_takes_the_paraphrase_that_bore_the_card_out_and_no_other_fact(tell):
    tell("I have asthma.")
    tell("I'm asthmatic. My son is asthmatic too. I live in Cork and work at Acme.", conversation="2")
    for words in ("I have asthma", "Cork"):
        delete_memory(memory=Memory.objects.get(layer="semantic", text__contains=words), actor="rita")
    assert said() == ["", "My son is asthmatic too. I work at Acme."]


def test_a_deletion_takes_a_paraphrase_that_no_card_rests_on(tell):
    tell("I have asthma.")
    tell("I'm asthmatic. I have hay fever.", conversation="2")
    card = Card.objects.get(memory__text="I have asthma.")
    card.evidence.filter(episode__text__contains="asthmatic").delete()
    card.memory.sources.filter(message__text__contains="asthmatic").delete()
    delete_memory(memory=card.memory, actor="rita")
    assert tables_holding("asthma") == [] and said() == ["", "I have hay fever."]


def test_a_deletion_takes_a_duplicate_card_in_other_words(workspace, tell):
    publish_policy(workspace=workspace, policy=Policy(agents_share_memories=False), actor="test")
    tell("I have asthma.", agent_id="one")
    tell("I'm asthmatic.", conversation="2", agent_id="another")
    delete_memory(memory=Memory.objects.get(layer="semantic", text="I have asthma."), actor="rita")
    assert tables_holding("asthma") == []
