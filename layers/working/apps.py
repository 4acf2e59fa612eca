from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class WorkingConfig(AppConfig):
    name = "layers.working"
    verbose_name = _("Working memory")
