from urllib.parse import urlsplit

from django.http import HttpRequest
from django.utils.http import url_has_allowed_host_and_scheme


def came_from(request: HttpRequest) -> str | None:
    """The page of ours that a form names in `next`, or whose link was followed."""
    is_form = request.method == "POST"
    url = request.POST.get("next") if is_form else request.headers.get("Referer")
    if not url or not url_has_allowed_host_and_scheme(url, {request.get_host()}):
        return None
    page = urlsplit(url)._replace(scheme="", netloc="").geturl()
    return page if page.startswith("/") and url_has_allowed_host_and_scheme(page, None) else None
