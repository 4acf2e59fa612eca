import logging

from django.db import DatabaseError, InterfaceError, connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from layers.core.errors import EmbedderMismatch
from layers.core.spaces import current_space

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
