from datetime import UTC, datetime

import pytest

from layers.core.workspaces import ensure_end_user
from layers.semantic import editing, graph
from layers.semantic.direct_cards import write_card
from layers.semantic.models import Entity


@pytest.fixture
def write(workspace):
    def write(text, user="ada", **fields):
        return write_card(
            end_user=ensure_end_user(workspace=workspace, user_id=user), text=text, actor="test", **fields
        )

    return write


def named(name, user="ada"):
    return Entity.objects.get(name=name, end_user__external_id=user)


def in_year(year):
    return datetime(year, 1, 1, tzinfo=UTC)


def test_several_cards_giving_one_edge_are_one_edge(write):
    given = [write("My sister Nora lives in Rome."), write("My sister Nora works at Acme.")]
    (edge,) = graph.edges_of(entity=named("user"))
    assert (edge.type, edge.target.name, edge.cards, edge.valid_until) == ("sister", "Nora", given, None)


def test_an_ended_relation_is_shown_only_when_asked_for_with_its_dates(write):
    write("I live in Oslo.", at=in_year(2021))
    write("I moved to Rome.", at=in_year(2022))
    assert [edge.target.name for edge in graph.neighbours(entity=named("user")).edges] == ["Rome"]
    edges = graph.neighbours(entity=named("user"), ended=True).edges
    assert [(edge.target.name, edge.holds, edge.valid_from, edge.valid_until) for edge in edges] == [
        ("Oslo", False, in_year(2021), in_year(2022)),
        ("Rome", True, in_year(2022), None),
    ]
    assert graph.shortest_path(start=named("Oslo"), goal=named("Rome")).entities == []
    assert len(graph.shortest_path(start=named("Oslo"), goal=named("Rome"), ended=True).edges) == 2


def test_a_dispute_about_a_sisters_home_does_not_dispute_the_sister(write):
    write("My sister Nora lives in Rome.")
    write("My sister Nora lives in Oslo.")
    edges = graph.edges_of(entity=named("Nora"))
    assert sorted((edge.type, edge.disputed) for edge in edges) == [
        ("lives_in", True),
        ("lives_in", True),
        ("sister", False),
    ]


def test_archiving_a_card_takes_away_what_only_it_knew(workspace, write):
    write("I live in Oslo.")
    editing.archive(memory=write("My sister Nora lives in Rome.").memory, actor="test")
    assert {one.name for one in graph.known_entities(workspace=workspace)} == {"user", "Oslo"}
    assert [one.name for one in graph.neighbours(entity=named("user"), depth=3, ended=True).entities] == [
        "user",
        "Oslo",
    ]


def test_a_neighbourhood_is_cut_only_beyond_its_limit_and_keeps_the_nearest(write):
    write("My sister Nora lives in Rome.")
    cut, whole = (graph.neighbours(entity=named("user"), depth=2, limit=limit) for limit in (1, 2))
    assert ([one.name for one in cut.entities], len(cut.edges), cut.truncated) == (["user", "Nora"], 1, True)
    assert (len(whole.entities), len(whole.edges), whole.truncated) == (3, 2, False)
    assert not graph.neighbours(entity=named("user"), limit=1).truncated


def test_no_path_leads_into_another_users_graph(write):
    write("I live in Oslo.")
    write("I live in Oslo.", user="bo")
    assert graph.shortest_path(start=named("user"), goal=named("user", "bo")).entities == []


@pytest.mark.parametrize("speaker", ["", "Maya"])
def test_whoever_speaks_is_no_common_neighbour(tell, speaker):
    tell(*[{"text": text, "name": speaker} for text in ("I live in Oslo.", "I work at Acme.")])
    assert len(graph.shortest_path(start=named("Oslo"), goal=named("Acme")).edges) == 2
    assert graph.suggestions(entity=named("Oslo")) == []
