import pytest

from layers.core import inference
from layers.language.domains import query_domains, statement_domains


def of_statement(text):
    (vector,) = inference.embedder().embed_passages([text])
    return statement_domains(text, vector, inference.domain_head())


def of_query(text):
    return query_domains(text, inference.embedder().embed_query(text), inference.domain_head())


@pytest.mark.parametrize(
    ("fact", "asked"),
    [
        ("I detest fennel.", "Where could we go for supper?"),
        ("My ankle is weak, so steps are hard for me.", "What is worth seeing in Seville?"),
        ("My address is 3 Kiln Row, Ely.", "Have the spare part sent to me"),
        ("We keep our data in MariaDB.", "Is it safe to rename a column in the customers table?"),
        ("我对腰果过敏。", "Pack me something to eat on the coach"),
        ("我不吃苦瓜。", "明天中午去哪家馆子？"),
    ],
)
def test_a_fact_binds_to_a_request_that_never_names_it(fact, asked):
    assert set(of_statement(fact)) & set(of_query(asked))


def test_a_fact_stays_out_of_an_unrelated_request():
    domains = set(of_statement("I detest fennel."))
    assert domains and not domains & set(of_query("Write a bash loop over log files"))


@pytest.mark.parametrize("query", ["What is a covalent bond?", "Who defeated Napoleon?", "圆周率是多少？", ""])
def test_general_knowledge_touches_no_domain(query):
    assert of_query(query) == []


def test_a_text_that_names_everything_keeps_only_a_few_domains():
    text = "food doctor gym hotel car bank shoes laptop sql music"
    assert (len(of_statement(text)), len(of_query(text))) == (4, 3)
