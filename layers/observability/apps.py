from django.apps import AppConfig


class ObservabilityConfig(AppConfig):
    name = "layers.observability"
