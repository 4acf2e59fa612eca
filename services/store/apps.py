"""The Django app of the store."""

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class StoreConfig(AppConfig):
    name = "services.store"
    verbose_name = _("LangGraph store")
