"""Files that a form reads whole."""

from django import forms
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext


def within_body_limit(file: "UploadedFile[bytes]") -> None:
    """Refuse a file that is larger than a request's body may be. Django's own limit leaves files out."""
    if (file.size or 0) > (most := settings.DATA_UPLOAD_MAX_MEMORY_SIZE):
        raise forms.ValidationError(gettext("A file may have %(size)s.") % {"size": filesizeformat(most)})
