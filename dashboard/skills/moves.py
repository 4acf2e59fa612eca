"""What a person can do to a version on its own page. A candidate is judged in the review inbox."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard import scope
from dashboard.links import url_of
from dashboard.skills.forms import ShareForm
from layers.core.errors import AlreadyDecided
from layers.core.reviews import LONGEST_REASON
from layers.procedural import release
from layers.procedural.models import Skill
from layers.procedural.skills import read_under_lock

State = Skill.State


class MoveForm(forms.Form):
    state = forms.CharField(widget=forms.HiddenInput)
    """The one that the page showed. A share sent to a canary that has been withdrawn since must not release it."""
    reason = forms.CharField(
        label=_("Reason (optional)"), required=False, max_length=LONGEST_REASON, help_text=_("Kept in its history.")
    )


class NewShareForm(MoveForm, ShareForm):
    pass


@dataclass(frozen=True)
class Move:
    name: str
    key: str
    label: StrOrPromise
    effect: StrOrPromise
    done: StrOrPromise
    service: Callable[..., None]
    states: tuple[str, ...]
    form: type[MoveForm] = MoveForm

    def form_for(self, skill: Skill, data: Any = None) -> MoveForm:
        initial = {"state": skill.state, "canary_percent": skill.canary_percent}
        form = self.form(data, initial=initial, auto_id=f"{self.name}_%s")
        form.visible_fields()[0].field.widget.attrs["autofocus"] = True
        return form


MOVES = [
    Move(
        "share",
        "s",
        _("Change the share"),
        _("Users who have it keep it as the share grows, and the runs so far still count."),
        _("The share is changed."),
        release.approve,
        (State.CANARY,),
        NewShareForm,
    ),
    Move(
        "promote",
        "p",
        _("Promote"),
        _("Every user gets this version, and the one that is active now is retired."),
        _("This version is active for everyone."),
        release.promote,
        (State.CANARY,),
    ),
    Move(
        "rollback",
        "b",
        _("Roll back"),
        _("No user gets this version any more. If it replaced another, that one is active again."),
        _("This version is rolled back."),
        release.rollback,
        Skill.RELEASED,
    ),
    Move(
        "reopen",
        "o",
        _("Send back to review"),
        _("It becomes a candidate again. No user gets it until it is approved."),
        _("This version is waiting for review."),
        release.reopen,
        Skill.CLOSED,
    ),
]


def offered(skill: Skill) -> list[tuple[Move, MoveForm]]:
    return [(move, move.form_for(skill)) for move in MOVES if skill.state in move.states]


def carry_out(request: HttpRequest, skill: Skill, move: Move) -> HttpResponse:
    form = move.form_for(skill, request.POST)
    if not form.is_valid():
        for field in form:
            for error in field.errors:
                messages.error(request, f"{field.label}: {error}")
        return redirect(url_of(skill))
    given = dict(form.cleaned_data)
    try:
        with transaction.atomic():
            read_under_lock(skill)
            if skill.state != given.pop("state") or skill.state not in move.states:
                raise AlreadyDecided(gettext("Its state has changed since you opened it, so nothing was done."))
            move.service(skill=skill, actor=scope.actor_of(request), **given)
    except AlreadyDecided as refusal:
        messages.warning(request, str(refusal))
    else:
        messages.success(request, str(move.done))
    return redirect(url_of(skill))
