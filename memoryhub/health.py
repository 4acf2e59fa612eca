import logging
import sys

from django.db import DatabaseError, InterfaceError, OperationalError, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from layers.core.errors import EmbedderMismatch
from layers.core.spaces import current_space
from memoryhub.api.errors import database_is_away

logger = logging.getLogger(__name__)


@never_cache
@require_safe
def readyz(request: HttpRequest) -> JsonResponse:
    """200 when a recall would be served at full speed. A web process answers only after loading the embedder."""
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
        current_space()
    except (DatabaseError, InterfaceError) as error:
        logger.warning("The database does not answer: %s", error)
        return JsonResponse({"ready": False, "reason": "The database does not answer."}, status=503)
    except EmbedderMismatch as error:
        return JsonResponse({"ready": False, "reason": str(error)}, status=503)
    return JsonResponse({"ready": True})


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's last resort, for what no API view has caught. A database that is away makes a 503 here too."""
    if not isinstance(sys.exception(), OperationalError | InterfaceError):
        return defaults.server_error(request)
    if not request.path.startswith("/console/"):
        return database_is_away()
    page = defaults.server_error(request)
    return HttpResponse(page.content, status=503)
