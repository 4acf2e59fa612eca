"""What the forms that take a file share: a limit on its size, and the choice of its encoding."""

from django import forms
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from layers.language.text_files import ENCODINGS


def within_body_limit(file: "UploadedFile[bytes]") -> None:
    """Refuse a file that is larger than a request's body may be. Django's own limit leaves files out."""
    if (file.size or 0) > (most := settings.DATA_UPLOAD_MAX_MEMORY_SIZE):
        raise forms.ValidationError(gettext("A file may have %(size)s.") % {"size": filesizeformat(most)})


def encoding_field() -> forms.ChoiceField:
    """Make the field that overrides the guess at a file's encoding."""
    return forms.ChoiceField(label=_("Encoding"), choices=[("", _("Detect it")), *ENCODINGS.items()], required=False)
