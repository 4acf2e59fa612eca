"""The site's top-level paths: the console, the API, mem0's API and the routes for monitors."""

from django.urls import include, path
from django.views.generic import RedirectView

from dashboard.site import console
from memoryhub.monitoring import metrics, readyz, server_error

urlpatterns = [
    path("", RedirectView.as_view(url="/console/")),
    path("readyz", readyz),
    path("metrics", metrics),
    path("", include("memoryhub.api.mem0.urls")),
    path("api/", include("memoryhub.api.urls")),
    path("console/", console.urls),
]

handler500 = server_error
