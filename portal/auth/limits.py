"""Limits on any request, whatever it asks for."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from rest_framework.throttling import UserRateThrottle

from portal.runtime.probes import Handler

FORM_OVERHEAD_BYTES = 64 * 1024


def refuse_large_requests(get_response: Handler) -> Handler:
    """Before the body is read, which the CSRF check would do for anybody."""

    def middleware(request: HttpRequest) -> HttpResponse:
        length, limit = request.headers.get("Content-Length", ""), settings.PORTAL_MAX_DUMP_MB
        if not length.isdecimal() or int(length) <= limit * 2**20 + FORM_OVERHEAD_BYTES:
            return get_response(request)
        message = f"The upload is larger than the limit of {limit} MB. Send fewer or smaller files."
        if request.path.startswith("/api/"):
            return JsonResponse({"detail": message}, status=413)
        return HttpResponse(
            render_to_string("portal/too_large.html", {"message": message}), status=413
        )

    return middleware


class RequestRate(UserRateThrottle):
    def get_rate(self) -> str:
        return f"{settings.PORTAL_API_REQUESTS_PER_MINUTE}/minute"
