from django.urls import path, re_path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from memoryhub.api import (
    attributes,
    conflicts,
    entities,
    history,
    jobs,
    knowledge,
    memories,
    messages,
    profile,
    recall,
    traces,
)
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
    path("v1/memories/<uuid:id>/history", history.History.as_view()),
    path("v1/conflicts", conflicts.Conflicts.as_view()),
    path("v1/conflicts/<uuid:id>/resolve", conflicts.Resolve.as_view()),
    path("v1/profile", profile.UserProfile.as_view()),
    path("v1/attributes", attributes.Attributes.as_view()),
    path("v1/attributes/<str:key>", attributes.OneAttribute.as_view()),
    path("v1/attributes/<str:key>/values", attributes.Values.as_view()),
    path("v1/knowledge", knowledge.Knowledge.as_view()),
    path("v1/knowledge/<uuid:id>", knowledge.OneKnowledge.as_view()),
    path("v1/entities", entities.Entities.as_view()),
    path("v1/entities/<uuid:id>", entities.OneEntity.as_view()),
    path("v1/entities/<uuid:id>/neighbours", entities.Neighbours.as_view()),
    path("v1/entities/<uuid:id>/path", entities.ShortestPath.as_view()),
    path("v1/entities/<uuid:id>/suggestions", entities.Suggestions.as_view()),
    path("schema", SpectacularJSONAPIView.as_view(), name="schema"),
    path("docs", SpectacularSwaggerSplitView.as_view(url_name="schema"), name="api-docs"),
    re_path("", no_such_route),
]
