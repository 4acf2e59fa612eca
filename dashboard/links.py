"""Addresses within the console."""

from django.db.models import Model
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from dashboard.scope import PARAMETER


def url_name(model: type[Model], view: str) -> str:
    return f"{model._meta.app_label}_{model._meta.model_name}_{view}"


def url_of(row: Model, view: str = "change") -> str:
    return reverse(f"admin:{url_name(type(row), view)}", args=[row.pk])


def list_url(model: type[Model], workspace_id: int, **filters: object) -> str:
    query = urlencode({PARAMETER: workspace_id} | {name: str(value) for name, value in filters.items() if value})
    return f"{reverse('admin:' + url_name(model, 'changelist'))}?{query}"


def anchor(url: str, label: object) -> str:
    return format_html('<a href="{}">{}</a>', url, label)
