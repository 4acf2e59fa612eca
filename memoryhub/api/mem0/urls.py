"""The paths that mem0's client calls. Any other under its prefixes is refused by name."""

from django.urls import path, re_path

from memoryhub.api.mem0 import adding, entities, memories, search
from memoryhub.api.mem0.base import Unsupported

urlpatterns = [
    path("v1/ping/", entities.Ping.as_view()),
    path("v3/memories/add/", adding.Add.as_view()),
    path("v1/event/<str:id>/", adding.EventRoute.as_view()),
    path("v3/memories/", search.List.as_view()),
    path("v3/memories/search/", search.Mem0SearchRoute.as_view()),
    path("v1/memories/", entities.DeleteAll.as_view()),
    path("v1/memories/<str:id>/", memories.Mem0MemoryRoute.as_view()),
    path("v1/memories/<str:id>/history/", memories.Mem0HistoryRoute.as_view()),
    path("v1/batch/", memories.BatchRoute.as_view()),
    path("v1/feedback/", memories.Mem0FeedbackRoute.as_view()),
    path("v1/entities/", entities.Mem0EntitiesRoute.as_view()),
    path("v2/entities/<str:type>/<path:name>/", entities.Mem0EntityRoute.as_view()),
    re_path(r"^(?:v[123]|api/v1/orgs|api/v1/webhooks)/", Unsupported.as_view()),
]
