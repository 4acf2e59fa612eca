from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class EpisodicConfig(AppConfig):
    name = "layers.episodic"
    verbose_name = _("Episodic memory")
