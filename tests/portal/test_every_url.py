"""Every route, as each kind of visitor. A new one is covered by being there."""

import re
import uuid

import pytest
from django.contrib.admindocs.views import extract_views_from_urlpatterns, simplify_regex

from portal import urls
from tests.conftest import signed_in

pytestmark = pytest.mark.django_db

PUBLIC = {"/accounts/login/", "/accounts/logout/", "/accounts/sso/", "/accounts/sso/callback/"}
ADMIN_DOORS = {"/admin/login/", "/admin/logout/"}
SUPERUSERS_ONLY = (
    r"/admin/((auth|axes|django_celery_beat)/\w+|problems/\w*channel)/(add/|1/change/)?$"
)


def example(pattern):
    url = simplify_regex(pattern).replace("<uuid:pk>", str(uuid.UUID(int=1)))
    return re.sub(r"<[^>]+>", "1", url).replace("\\", "")


URLS = sorted(
    {example(pattern) for _, pattern, *_ in extract_views_from_urlpatterns(urls.urlpatterns)}
    - PUBLIC
    - ADMIN_DOORS
)


def is_refused(client, url, method="get"):
    response = getattr(client, method)(url)
    if response.status_code == 302:
        return "/login/" in response.url or is_refused(client, response.url)
    assert response.status_code < 500, url
    return response.status_code in (401, 403)


def let_in(client, among, method="get"):
    assert among
    return [url for url in among if not is_refused(client, url, method)]


def starting(pattern):
    return [url for url in URLS if re.match(pattern, url)]


@pytest.mark.parametrize("method", ["get", "post"])
def test_strangers_and_accounts_with_no_role_get_nowhere(client, method):
    assert len(URLS) > 200
    assert let_in(client, URLS, method) == []
    assert let_in(signed_in("outsider"), URLS, method) == []


def test_a_viewer_reads_but_does_not_edit(viewer):
    pages = starting(r"/(?!admin/|api/|upload/)")
    assert let_in(viewer, pages) == pages
    assert let_in(viewer, starting("/admin/")) == []
    asking = r".*/(ad|why-idle|size|is-deployed|preview)/$"
    writes = [url for url in starting("/api/v1/") if not re.match(asking, url)]
    for method in viewer.post, viewer.put, viewer.patch, viewer.delete:
        assert [url for url in writes if method(url).status_code not in (403, 405)] == []


def test_an_operator_edits_queues_but_not_accounts_channels_or_the_schedule(operator):
    assert let_in(operator, URLS)
    assert let_in(operator, starting(r"/admin/(queues/queue|throttling/policy)/add/$"))
    assert let_in(operator, starting(SUPERUSERS_ONLY)) == []


def test_an_admin_is_refused_only_what_nobody_may_edit(admin):
    refused = set(URLS) - set(let_in(admin, URLS))
    assert [url for url in refused if not re.search(r"/(add|delete|autocomplete)/$", url)] == []
