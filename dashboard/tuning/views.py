"""The tuning page, and the views that edit, evaluate, fit, publish and discard the draft policy."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext
from django.views.decorators.http import require_POST

from dashboard import access
from dashboard.admin.base import posted
from dashboard.display import page_url, url_of
from dashboard.site import console
from dashboard.tuning.forms import DraftForm, PublishForm, differences
from dashboard.tuning.results import fit_of, trial_of, untested
from layers.core import policy_drafts
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.models import PolicyDraft, PolicyVersion
from layers.core.policy import policy_of
from services.evaluation.models import GoldenQuestion
from services.evaluation.tuning import jobs, labels


@console.page("tuning/", name="tuning", needs=access.ADMINS_WRITE)
def tuning(request: HttpRequest) -> HttpResponse:
    """Show the draft, its trial and the latest fit. A POST publishes the draft."""
    workspace, form = access.workspace_of(request), PublishForm(posted(request))
    if form.is_valid():
        with _refusals_told(request):
            new = policy_drafts.publish_draft(workspace=workspace, actor=access.actor_of(request), **form.cleaned_data)
            messages.success(request, gettext("Version %(number)d is in force.") % {"number": new.version})
            return redirect(url_of(new))
    live, draft, fit = policy_of(workspace), policy_drafts.draft_of(workspace), fit_of(workspace)
    settings, questions = policy_drafts.settings_of(live), GoldenQuestion.objects.filter(workspace=workspace).count()
    context = {
        "title": gettext("Tuning"),
        "live": PolicyVersion.objects.get(workspace=workspace, version=workspace.policy_version),
        "questions": questions,
        "judged_turns": labels.judged_turns(workspace).count(),
        "fit": fit,
        "fitted": fit and fit.report and differences(settings, settings | fit.report.changes),
    }
    if draft:
        context |= {
            "form": form,
            "draft": PolicyDraft.objects.filter(workspace=workspace).first(),
            "stamp": policy_drafts.stamp_of(workspace, draft),
            "changed": differences(settings, policy_drafts.settings_of(draft)),
            "overtaken": policy_drafts.overtaken(workspace),
            "untested": untested(workspace, draft),
            "trial": trial_of(workspace, draft, questions=questions),
        }
    return console.render(request, "console/tuning/page.html", context)


@console.page("tuning/edit/", name="tuning_edit", needs=access.REVIEWERS)
def edit(request: HttpRequest) -> HttpResponse:
    workspace = access.workspace_of(request)
    live = policy_of(workspace)
    form = DraftForm(posted(request), draft=policy_drafts.draft_of(workspace) or live, live=live)
    if form.is_valid():
        changes, seen = policy_drafts.nested(form.edited()), form.cleaned_data["seen"]
        try:
            policy_drafts.edit_draft(workspace=workspace, changes=changes, seen=seen, actor=access.actor_of(request))
        except policy_drafts.ChangedMeanwhile as clash:
            form.show_clashes(clash)
        else:
            messages.success(request, gettext("The draft is saved.") if changes else gettext("Nothing was changed."))
            return _back(request)
    rows = list(form.rows())
    faulty = [row.field for row in rows if row.field.errors]
    context = {"title": gettext("Edit the draft"), "form": form, "rows": rows, "faulty": faulty}
    return console.render(request, "console/tuning/edit.html", context)


@console.page("tuning/evaluate/", name="tuning_evaluate")
@require_POST
def evaluate(request: HttpRequest) -> HttpResponse:
    with _refusals_told(request):
        jobs.queue_trial(workspace=access.workspace_of(request), actor=access.actor_of(request))
    return _back(request)


@console.page("tuning/discard/", name="tuning_discard")
@require_POST
def discard(request: HttpRequest) -> HttpResponse:
    with _refusals_told(request):
        stamp = request.POST.get("stamp", "")
        policy_drafts.discard_draft(workspace=access.workspace_of(request), stamp=stamp, actor=access.actor_of(request))
        messages.success(request, gettext("The draft is discarded."))
    return _back(request)


@console.page("tuning/fit/", name="tuning_fit")
@require_POST
def start_fit(request: HttpRequest) -> HttpResponse:
    jobs.queue_fit(workspace=access.workspace_of(request), actor=access.actor_of(request))
    return _back(request)


@console.page("tuning/fit/adopt/", name="tuning_adopt")
@require_POST
def adopt_fit(request: HttpRequest) -> HttpResponse:
    """Copy the fitted weights into the draft, unless another fit has been started since the page was shown."""
    workspace = access.workspace_of(request)
    fit = jobs.latest_fit(workspace)
    report = jobs.report_of(fit) if fit and str(fit.pk) == request.POST.get("fit") else None
    if report is None:
        messages.error(request, gettext("Another fit has been started since."))
        return _back(request)
    with _refusals_told(request):
        jobs.adopt(workspace=workspace, report=report, actor=access.actor_of(request))
        messages.success(request, gettext("The fitted weights are in the draft."))
    return _back(request)


@contextmanager
def _refusals_told(request: HttpRequest) -> Iterator[None]:
    """Turn a service's refusal into a notice on the next page. The view goes on after the block."""
    try:
        yield
    except (AlreadyDecided, InvalidInput) as error:
        messages.error(request, str(error))


def _back(request: HttpRequest) -> HttpResponse:
    return redirect(page_url("tuning", access.workspace_of(request).pk))
