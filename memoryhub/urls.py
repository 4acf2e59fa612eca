from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from memoryhub.health import readyz

urlpatterns = [
    path("", RedirectView.as_view(url="/console/")),
    path("readyz", readyz),
    path("api/", include("memoryhub.api.urls")),
    path("console/", admin.site.urls),
]
