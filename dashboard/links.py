"""Addresses within the console."""

from django.db.models import Model
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from dashboard.scope import PARAMETER
from layers.semantic.models import Entity


def url_name(model: type[Model], view: str) -> str:
    return f"{model._meta.app_label}_{model._meta.model_name}_{view}"


def url_of(row: Model, view: str = "change") -> str:
    return reverse(f"admin:{url_name(type(row), view)}", args=[row.pk])


def list_url(model: type[Model], workspace_id: int, **filters: object) -> str:
    return page_url(url_name(model, "changelist"), workspace_id, **filters)


def page_url(name: str, workspace_id: int, **filters: object) -> str:
    """Of a page that is not a row's own, and so has to be told its workspace."""
    query = urlencode({PARAMETER: workspace_id} | {key: str(value) for key, value in filters.items() if value})
    return f"{reverse(f'admin:{name}')}?{query}"


def entity_url(entity: Entity) -> str:
    """The place of one of a user's entities in their graph."""
    return f"{reverse('admin:core_subject_graph', args=[entity.subject_id])}?entity={entity.pk}"


def anchor(url: str, label: object) -> str:
    return format_html('<a href="{}">{}</a>', url, label)
