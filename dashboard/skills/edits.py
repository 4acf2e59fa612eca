"""What a person can do to a skill: write, edit, release, import and export it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import orjson
from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard import access
from dashboard.admin.base import posted, refusals_shown
from dashboard.display import list_url, url_of
from dashboard.memories.edits import Prose
from dashboard.site import console
from dashboard.uploads import encoding_field, within_body_limit
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.reviews import LONGEST_REASON
from layers.procedural import content, release, skill_folders
from layers.procedural.content import SkillContent
from layers.procedural.models import Skill
from layers.procedural.release import DEFAULT_PERCENT
from layers.procedural.skills import edit_skill, read_under_lock, write_skill

# --- A skill's fields


class ShareForm(forms.Form):
    canary_percent = forms.IntegerField(
        label=_("Share of users, in percent"),
        min_value=1,
        max_value=100,
        initial=DEFAULT_PERCENT,
        help_text=_("The others are the control. 100 makes it active for everyone, with no comparison."),
    )


class JsonField(forms.CharField):
    widget = forms.Textarea({"rows": 6, "spellcheck": "false"})

    def to_python(self, value: Any) -> Any:
        """Parse with orjson, since Python's own parser lets through what Postgres refuses."""
        try:
            return orjson.loads(value) if value and value.strip() else None
        except orjson.JSONDecodeError as error:
            raise ValidationError(gettext("This is not JSON: see line %(line)d.") % {"line": error.lineno}) from None


class ContentForm(forms.Form):
    """A skill's words. Once it is valid, its `cleaned_data` has the whole as `content`.

    static/console/steps.js turns `steps` into rows.
    """

    name = forms.CharField(label=_("Name"), max_length=content.LONGEST_NAME)
    trigger = Prose(
        label=_("When to use it"),
        max_length=content.LONGEST_TRIGGER,
        help_text=_("A query is compared with the examples in quotation marks or, if there are none, with all of it."),
    )
    steps = JsonField(label=_("Steps"), required=False)
    cautions = Prose(label=_("Cautions"), required=False, help_text=_("One to a line."))
    instructions = Prose(
        label=_("Further instructions"),
        required=False,
        max_length=content.LONGEST_INSTRUCTIONS,
        help_text=_("Anything else that the agent should know. A skill without steps needs them."),
    )
    parameters = JsonField(
        label=_("Parameters, as a JSON Schema"),
        required=False,
        help_text=_("It follows the steps by itself: a new placeholder is added as a string."),
    )

    def __init__(self, data: Any, *, start: SkillContent | None, **options: Any) -> None:
        super().__init__(data, **options)
        self.start = start
        self.fields["name"].widget.attrs["autofocus"] = True
        if start:
            written = start.model_dump(mode="json")
            self.initial = written | {"cautions": "\n".join(start.cautions)} | dict(self.initial)
            for name in ("steps", "parameters"):
                self.initial[name] = json.dumps(written[name], indent=2, ensure_ascii=False)

    def clean_cautions(self) -> list[str]:
        lines = [line for line in self.cleaned_data["cautions"].splitlines() if line.strip()]
        if len(lines) > content.MOST_CAUTIONS or any(len(line) > content.LONGEST_REMARK for line in lines):
            words = gettext("Give at most %(count)d, of up to %(length)d characters each.")
            raise ValidationError(words % {"count": content.MOST_CAUTIONS, "length": content.LONGEST_REMARK})
        return lines

    def clean(self) -> None:
        if self.errors:
            return
        fields = {name: self.cleaned_data[name] for name in SkillContent.model_fields}
        fields |= {"steps": fields["steps"] or [], "parameters": fields["parameters"] or {}}
        if not fields["steps"] and not fields["instructions"]:
            raise ValidationError({"steps": gettext("A skill needs steps or instructions.")})
        if self.start and fields["parameters"] == self.start.parameters:
            del fields["parameters"]
        try:
            self.cleaned_data["content"] = self.start.changed(fields) if self.start else SkillContent.checked(fields)
        except InvalidInput as error:
            name, number, *_rest = [*error.field.split("."), ""]
            words = str(error)
            if name == "steps" and number.isdecimal():
                words = gettext("Step %(number)d: %(problem)s") % {"number": int(number) + 1, "problem": error}
            self.add_error(name if name in self.fields else None, words)


# --- Releasing and withdrawing

State = Skill.State


class MoveForm(forms.Form):
    state = forms.CharField(widget=forms.HiddenInput)
    """The one that the page showed. A share sent to a canary that has been withdrawn since must not release it."""
    reason = forms.CharField(
        label=_("Reason (optional)"), required=False, max_length=LONGEST_REASON, help_text=_("Kept in its history.")
    )


class NewShareForm(MoveForm, ShareForm):
    """Changes the share of users that gets a canary."""


@dataclass(frozen=True)
class SkillMove:
    """One thing that a person can do to a version on its own page. A candidate is judged in the review inbox."""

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
    SkillMove(
        "share",
        "s",
        _("Change the share"),
        _("Users who have it keep it as the share grows, and the runs so far still count."),
        _("The share is changed."),
        release.approve,
        (State.CANARY,),
        NewShareForm,
    ),
    SkillMove(
        "promote",
        "p",
        _("Promote"),
        _("Every user gets this version, and the one that is active now is retired."),
        _("This version is active for everyone."),
        release.promote,
        (State.CANARY,),
    ),
    SkillMove(
        "rollback",
        "b",
        _("Roll back"),
        _("No user gets this version any more. If it replaced another, that one is active again."),
        _("This version is rolled back."),
        release.rollback,
        Skill.RELEASED,
    ),
    SkillMove(
        "reopen",
        "o",
        _("Send back to review"),
        _("It becomes a candidate again. No user gets it until it is approved."),
        _("This version is waiting for review."),
        release.reopen,
        Skill.CLOSED,
    ),
]


def offered(skill: Skill) -> list[tuple[SkillMove, MoveForm]]:
    """The moves that are open in the skill's state, each with its form."""
    return [(move, move.form_for(skill)) for move in MOVES if skill.state in move.states]


def carry_out(request: HttpRequest, skill: Skill, move: SkillMove) -> HttpResponse:
    """Apply a move, unless the skill's state has changed since its page was shown."""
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
            move.service(skill=skill, actor=access.actor_of(request), **given)
    except AlreadyDecided as refusal:
        messages.warning(request, str(refusal))
    else:
        messages.success(request, str(move.done))
    return redirect(url_of(skill))


# --- Writing and editing


class SkillEditForm(ContentForm):
    revision = forms.IntegerField(widget=forms.HiddenInput)


def write(request: HttpRequest, after: Skill | None = None) -> HttpResponse:
    """Write a new skill by hand, or the next version of `after`."""
    workspace = access.workspace_of(request)
    form = ContentForm(posted(request), start=after.content if after else None)
    if form.is_valid():
        content, actor = form.cleaned_data["content"], access.actor_of(request)
        try:
            return _saved(request, write_skill(workspace=workspace, content=content, after=after, actor=actor))
        except AlreadyDecided as refusal:
            form.add_error(None, str(refusal))
    context = {
        "title": gettext("New version") if after else gettext("Write a skill"),
        "lead": gettext("It is saved as a candidate. No agent gets it until it is approved."),
        "skill": after,
        "form": form,
        "back": url_of(after) if after else list_url(Skill, workspace.pk),
    }
    return console.render(request, "console/skill/form.html", context)


def edit(request: HttpRequest, skill: Skill) -> HttpResponse:
    """Edit a candidate's words."""
    form = SkillEditForm(posted(request), start=skill.content, initial={"revision": skill.memory.version})
    if form.is_valid():
        content, revision = form.cleaned_data["content"], form.cleaned_data["revision"]
        try:
            edit_skill(skill=skill, content=content, revision=revision, actor=access.actor_of(request))
            return _saved(request, skill)
        except AlreadyDecided as refusal:
            form.add_error(None, str(refusal))
            # Having been told, the person may send the same again.
            form.data = {**dict(form.data.items()), "revision": skill.memory.version}
    context = {
        "title": gettext("Edit"),
        "lead": gettext("Once a person has edited a candidate, new runs no longer reword it."),
        "skill": skill,
        "form": form,
        "back": url_of(skill),
    }
    return console.render(request, "console/skill/form.html", context)


def _saved(request: HttpRequest, skill: Skill) -> HttpResponse:
    messages.success(request, gettext("It is saved, and is waiting for review."))
    return redirect(url_of(skill))


# --- Importing and exporting


class SkillUploadForm(forms.Form):
    file = forms.FileField(
        label=_("A SKILL.md, or a zip of skill folders"),
        widget=forms.FileInput({"accept": ".md,.zip"}),
        validators=[within_body_limit],
    )
    encoding = encoding_field()


def download(skills: Sequence[Skill], name: str) -> HttpResponse:
    """Download skills as a zip of SKILL.md folders."""
    disposition = content_disposition_header(True, f"{slugify(name, allow_unicode=True) or 'skill'}.zip")
    return HttpResponse(skill_folders.as_zip(skills), "application/zip", headers={"Content-Disposition": disposition})


def upload(request: HttpRequest) -> HttpResponse:
    """Import a SKILL.md, or a zip of skill folders."""
    workspace, form, report = (
        access.workspace_of(request),
        SkillUploadForm(posted(request), request.FILES or None),
        None,
    )
    if form.is_valid():
        with refusals_shown(form):
            file, actor = form.cleaned_data["file"], access.actor_of(request)
            report = skill_folders.import_upload(
                workspace=workspace,
                name=file.name,
                data=file.read(),
                actor=actor,
                encoding=form.cleaned_data["encoding"],
            )
    context = {"title": gettext("Import skills"), "form": form, "report": report}
    return console.render(request, "console/skill/import.html", context)
