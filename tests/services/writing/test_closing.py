from datetime import timedelta

import pytest
from django.utils import timezone

from layers.core.jobs import finish_jobs
from layers.core.models import EndUser, Memory
from layers.working.models import Conversation
from services.writing import closing
from tests.support.conversations import DECIDED, NAMED, chatter

pytestmark = pytest.mark.smoke


def test_closing_drops_the_scratchpad_and_leaves_a_summary_that_resuming_revises(api, post, workspace):
    def close():
        assert api.send("conversation/close", NAMED).status_code == 202
        finish_jobs(workspace.pk, EndUser.objects.get().pk)
        return Memory.objects.get(kind="summary")

    post("I want to plan a party for Nora.", DECIDED)
    api.send("conversation/scratchpad", NAMED | {"values": {"step": 2, "gone": 1}})
    assert api.send("conversation/scratchpad", NAMED | {"values": {"gone": None}}).json() == {"values": {"step": 2}}
    assert '{"step": 2}' in api.send("context", NAMED | {"query": "Go on"}).json()["messages"][-1]["content"]
    assert close().text == f"Goals: I want to plan a party for Nora.\nSettled: {DECIDED}"
    state = api.read("conversation", **NAMED).json()
    assert (state["scratchpad"], state["entities"], bool(state["closed_at"])) == ({}, ["Nora"], True)
    post("The cake must not contain nuts.")
    assert api.read("conversation", **NAMED).json()["closed_at"] is None
    assert (close().version, "nuts" in close().text) == (2, True)


def test_an_idle_conversation_closes_and_its_summary_ages_with_its_facts(tell, workspace):
    tell("I live in Porto.", *chatter(4))
    tell(*chatter(4), conversation="busy")
    Conversation.objects.filter(external_id="c").update(active_at=timezone.now() - timedelta(minutes=31))
    closing.close_idle()
    finish_jobs(workspace.pk, EndUser.objects.get().pk)
    assert [one.external_id for one in Conversation.objects.exclude(closed_at=None)] == ["c"]
    assert "Porto" in Memory.objects.get(kind="summary", outdated=False).text
    tell("I moved to Ghent.", conversation="busy")
    assert Memory.objects.get(kind="summary").outdated
