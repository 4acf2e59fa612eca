import pytest

from layers.language.llm.grounding import statement_faults


@pytest.mark.parametrize(
    ("text", "said", "setting"),
    [
        ("My sister Nora moved to Lisbon.", "She moved to Lisbon last year.", "How is your sister Nora?"),
        ("I have 3 cats.", "We ended up with three cats.", ""),
        ("My budget is 9000 euros.", "The budget is 9,000 euros, tops.", ""),
        ("I do not eat pork.", "I love lamb, but I don't eat pork.", ""),
        ("I love lamb.", "I love lamb, but I don't eat pork.", ""),
        ("我有3个孩子。", "我有三个孩子，都在上学。", ""),
        ("我妹妹小雨住在成都。", "她住在成都。", "你妹妹小雨现在住哪？"),
        ("我用 Python 写后端。", "后端我一直用 Python 写。", ""),
    ],
)
def test_a_faithful_sentence_has_no_fault(text, said, setting):
    assert statement_faults(text, said, setting=setting) == []


@pytest.mark.parametrize(
    ("text", "said", "cause"),
    [
        ("My sister moved to Porto.", "My sister moved to Lisbon.", "name"),
        ("Nora moved to Lisbon.", "My sister moved to Lisbon.", "name"),
        ("I have four cats.", "I have three cats.", "number"),
        ("My budget is 900 euros.", "My budget is 9,000 euros.", "number"),
        ("My budget is $900.", "My budget is €900.", "number"),
        ("我有五个孩子。", "我有三个孩子。", "number"),
        ("我住在北京。", "我住在成都。", "name"),
        ("I live in Chengdu.", "我住在成都。", "language"),
        ("我喜欢喝茶。", "I like tea.", "language"),
        ("Me gusta mucho nadar.", "I really like swimming.", "words"),
        ("I eat pork.", "I love lamb, but I don't eat pork.", "denial"),
        ("我吃香菜。", "我不吃香菜。", "denial"),
    ],
)
def test_what_the_source_does_not_bear_out_is_named(text, said, cause):
    assert cause in [fault.cause for fault in statement_faults(text, said)]
