from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ProceduralConfig(AppConfig):
    name = "layers.procedural"
    verbose_name = _("Procedural memory")
