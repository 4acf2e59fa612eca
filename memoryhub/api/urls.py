from django.urls import path, re_path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from memoryhub.api import jobs, memories, messages, recall, traces
from memoryhub.api.errors import no_such_route

urlpatterns = [
    path("v1/messages", messages.Messages.as_view()),
    path("v1/jobs/<uuid:id>", jobs.OneJob.as_view()),
    path("v1/jobs/<uuid:id>/retry", jobs.RetryJob.as_view()),
    path("v1/search", recall.Search.as_view()),
    path("v1/recall", recall.Recall.as_view()),
    path("v1/traces/<uuid:id>", traces.OneTrace.as_view()),
    path("v1/memories", memories.Memories.as_view()),
    path("v1/memories/<uuid:id>", memories.OneMemory.as_view()),
    path("v1/memories/<uuid:id>/history", memories.History.as_view()),
    path("schema", SpectacularJSONAPIView.as_view(), name="schema"),
    path("docs", SpectacularSwaggerSplitView.as_view(url_name="schema"), name="api-docs"),
    re_path("", no_such_route),
]
