"""The console's imports: uploading a file, its preview and questions, and its progress."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import filesizeformat
from django.urls import URLPattern
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard import access, lists
from dashboard.admin.base import ScopedAdmin, posted, refusals_shown
from dashboard.display import list_url, url_of
from dashboard.labels import actor_label
from dashboard.site import console
from dashboard.uploads import encoding_field
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.models import Memory
from layers.core.models.owners import ID_LENGTH
from layers.language.text_files import ENCODINGS, UTF8, label_of
from layers.working.models import Conversation
from services.formats.records import EVERYONE_ELSE, ImportAnswers, Questions, digest
from services.transfer.imports import lifecycle, preview
from services.transfer.imports.pieces import omissions
from services.transfer.imports.preview import open_questions
from services.transfer.models import Import

State = Import.State


class ImportUploadForm(forms.Form):
    file = forms.FileField(
        label=_("File"), help_text=_("The format is detected. You see what it holds before anything is stored.")
    )
    dates = forms.ChoiceField(
        label=_("Read a date such as 05/03/2024"),
        choices=[("", _("As the file's other dates show")), *Import.Dates.choices],
        required=False,
    )
    encoding = encoding_field()


class EncodingForm(forms.Form):
    encoding = forms.ChoiceField(label=_("Encoding"), choices=list(ENCODINGS.items()))


class QuestionsForm(forms.Form):
    """Asks who a file's unknown speakers are, and whose a row without a user is."""

    ROLES = [
        ("", _("Choose…")),
        ("user", _("The user")),
        ("assistant", _("The assistant, or someone who answers for it")),
        ("system", _("A system message")),
        ("tool", _("A tool's result")),
        ("skip", _("Leave these messages out")),
    ]
    BLANK_USERS = [
        ("nobody", _("Nobody: the file does not say")),
        ("above", _("The user above: the cells were merged")),
    ]

    def __init__(self, data: Any, questions: Questions) -> None:
        super().__init__(data)
        # Named after the speaker, so that an answer from an old tab cannot land on another.
        self.speakers = {f"speaker_{digest(key)}": one for key, one in questions.speakers.items()}
        for name, one in self.speakers.items():
            is_the_rest = one.label == EVERYONE_ELSE
            label = _("Who are the other speakers, or those with no name?") if is_the_rest else _("Who is “%(name)s”?")
            said = ngettext("%(count)d message, at %(place)s", "%(count)d messages, the first at %(place)s", one.count)
            self.fields[name] = forms.ChoiceField(
                label=label % {"name": one.label},
                choices=self.ROLES,
                help_text=said % {"count": one.count, "place": one.place},
            )
        if count := questions.blank_users:
            self.fields["blank_users"] = forms.ChoiceField(
                label=_("Whose is a row that has no user?"),
                choices=self.BLANK_USERS,
                help_text=ngettext("%(count)d such row", "%(count)d such rows", count) % {"count": count},
            )

    def answers(self) -> ImportAnswers:
        roles = {one.label: self.cleaned_data[name] for name, one in self.speakers.items()}
        return ImportAnswers(roles, self.cleaned_data.get("blank_users"))


class ConfirmForm(forms.Form):
    """Confirms an import, and asks for its user where the file needs or allows one."""

    user_id = forms.CharField(label=_("Import for the user"), max_length=ID_LENGTH, required=False)

    def __init__(self, data: Any, run: Import) -> None:
        super().__init__(data)
        field, users = self.fields["user_id"], run.found.get("users", 0)
        if run.needs_user:
            field.required = True
            field.help_text = _("The file does not say whose it is. Give the id that your agent uses for them.")
        elif users == 1:
            field.help_text = _("Optional. It takes the place of the id that the file has for its user.")
        elif run.found.get("unnamed"):
            field.help_text = _("Optional. They get what names no user, which is otherwise skipped.")
        else:
            del self.fields["user_id"]


@admin.register(Import, site=console)
class ImportAdmin(ScopedAdmin[Import]):
    slug = "imports"
    needs = access.ADMINS_WRITE
    purpose = _("Chat history and memories brought from other products.")
    when_empty = _("Bring a ChatGPT or Claude export, chat logs, a CSV transcript, or another memory product's file.")
    add_label = _("Import a file")
    detail_template = "console/imports/page.html"
    list_display = ["file", "format", "state", "end_user", "added", "created_at"]
    list_select_related = ["end_user"]
    ordering = ["-created_at"]
    sortable_by = ["created_at"]
    search_fields = ["name"]
    search_help_text = _("Words of the file's name")
    filters = [lists.end_user(), lists.choice("state", _("State"), State.choices)]
    facts = ["state", "format", "file_size", "end_user", "by", "created_at", "finished_at"]

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("new/", self.add_view, "add", access.ADMINS),
            self.route("<pk>/encoding/", require_POST(self.encoding_view), "encoding"),
            self.route("<pk>/cancel/", require_POST(self.cancel_view), "cancel"),
            *super().get_urls(),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Import]:
        lifecycle.catch_up(access.workspace_of(request).pk)
        return super().get_queryset(request)

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        workspace, form = access.workspace_of(request), ImportUploadForm(posted(request), request.FILES or None)
        if form.is_valid():
            with refusals_shown(form):
                given, actor = form.cleaned_data, access.actor_of(request)
                answers = ImportAnswers(encoding=given["encoding"])
                run = lifecycle.receive(
                    workspace=workspace, actor=actor, file=given["file"], dates=given["dates"], answers=answers
                )
                return redirect(url_of(run))
        return console.render(request, "console/imports/new.html", {"title": self.add_label, "form": form})

    def detail_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        run = self.find(request, pk)
        lifecycle.catch_up(run.workspace_id)
        run.refresh_from_db()
        if questions := open_questions(run):
            return self._ask(request, run, QuestionsForm(posted(request), questions))
        if "answering" in request.POST:  # a second click on the questions, which must not confirm the import
            return redirect(url_of(run))
        form = ConfirmForm(posted(request), run)
        if form.is_valid():
            with refusals_shown(form):
                # After a second click, the page shows what the first one started.
                with suppress(AlreadyDecided):
                    lifecycle.start(run=run, actor=access.actor_of(request), **form.cleaned_data)
                return redirect(url_of(run))
        return self.detail_page(request, run, form=form)

    def _ask(self, request: HttpRequest, run: Import, form: QuestionsForm) -> HttpResponse:
        if not form.is_valid():
            return self.detail_page(request, run, form=form, is_asking=True)
        with suppress(AlreadyDecided):
            lifecycle.answer(run=run, actor=access.actor_of(request), answers=form.answers())
        return redirect(url_of(run))

    def detail_context(self, request: HttpRequest, row: Import) -> dict[str, Any]:
        user = row.end_user and row.end_user.external_id
        return {
            "is_busy": row.state in Import.BUSY_STATES,
            "is_behind": lifecycle.is_behind_another(row),
            "added": self.added(row),
            "percent": int(row.progress * 100),
            "span": [
                datetime.fromisoformat(at).date() for end in ("first_at", "last_at") if (at := row.found.get(end))
            ],
            "samples": preview.samples(row) if row.state == State.READY else [],
            **self._encoding_context(row),
            "omissions": omissions(row.skipped),
            "memories_url": list_url(Memory, row.workspace_id, user=user),
            "conversations_url": list_url(Conversation, row.workspace_id, user=user),
        }

    def _encoding_context(self, run: Import) -> dict[str, Any]:
        """Tell which encoding a waiting file was read in, with words that show whether it was the right one."""
        encodings = run.found.get("encodings")
        if not encodings or not preview.can_be_read_again(run):
            return {}
        return {
            "encodings": ", ".join(map(label_of, encodings)),
            "encoding_sample": "" if encodings == [UTF8] else preview.text_beyond_ascii(run),
            "encoding_form": EncodingForm(initial={"encoding": encodings[0]}),
        }

    def facts_of(self, row: Import) -> Sequence[str]:
        return [name for name in self.facts if getattr(row, name, True)]

    def encoding_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        """Read a waiting file again, in the encoding that the person chose."""
        run, form = self.find(request, pk), EncodingForm(request.POST)
        if not form.is_valid():
            messages.error(request, str(form.errors["encoding"][0]))
            return redirect(url_of(run))
        try:
            # After a second click, the page shows what the first one started.
            with suppress(AlreadyDecided):
                lifecycle.answer(run=run, actor=access.actor_of(request), answers=ImportAnswers(**form.cleaned_data))
        except InvalidInput as error:
            messages.error(request, str(error))
        return redirect(url_of(run))

    def cancel_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        run = self.find(request, pk)
        if not lifecycle.cancel(run=run, actor=access.actor_of(request)):
            messages.warning(request, gettext("This import had ended already."))
        return redirect(url_of(run))

    @admin.display(description=_("file"))
    def file(self, run: Import) -> str:
        return str(run)

    @admin.display(description=_("added"))
    def added(self, run: Import) -> int:
        return sum(count for name, count in run.counts.items() if name != "duplicates")

    @admin.display(description=_("size"))
    def file_size(self, run: Import) -> str:
        return filesizeformat(run.size)

    @admin.display(description=_("actor"))
    def by(self, run: Import) -> str:
        return actor_label(run.actor)
