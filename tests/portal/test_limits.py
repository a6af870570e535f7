import pytest
from django.core.cache import cache

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("url", ["/upload/", "/api/v1/dumps/"])
def test_a_large_upload_is_refused_unread(admin, url):
    response = admin.post(url, {}, CONTENT_LENGTH=str(257 * 2**20))
    assert (response.status_code, "limit of 256 MB" in response.text) == (413, True)


@pytest.mark.parametrize("size", ["1001", "0", "many"])
def test_a_page_size_beyond_the_limit_is_refused(viewer, size):
    response = viewer.get("/api/v1/jobs/", {"page_size": size})
    assert (response.status_code, list(response.json())) == (400, ["page_size"])


def test_each_user_has_a_request_rate(viewer, operator, settings):
    cache.clear()
    settings.PORTAL_API_REQUESTS_PER_MINUTE = 2
    responses = [viewer.get("/api/v1/pools/") for _ in range(3)]
    assert [response.status_code for response in responses] == [200, 200, 429]
    assert int(responses[-1]["Retry-After"]) <= 60
    assert operator.get("/api/v1/pools/").status_code == 200
