from django.urls import path, re_path

from memoryhub.api.mem0 import adding, entities, memories, search
from memoryhub.api.mem0.base import Unsupported

urlpatterns = [
    path("v1/ping/", entities.Ping.as_view()),
    path("v3/memories/add/", adding.Add.as_view()),
    path("v1/event/<str:id>/", adding.Event.as_view()),
    path("v3/memories/", search.List.as_view()),
    path("v3/memories/search/", search.Search.as_view()),
    path("v1/memories/", entities.DeleteAll.as_view()),
    path("v1/memories/<str:id>/", memories.OneMemory.as_view()),
    path("v1/memories/<str:id>/history/", memories.History.as_view()),
    path("v1/batch/", memories.Batch.as_view()),
    path("v1/feedback/", memories.GiveFeedback.as_view()),
    path("v1/entities/", entities.Entities.as_view()),
    path("v2/entities/<str:type>/<path:name>/", entities.OneEntity.as_view()),
    re_path(r"^(?:v[123]|api/v1/orgs|api/v1/webhooks)/", Unsupported.as_view()),
]
