import re
from datetime import UTC, datetime, timedelta
from html import unescape

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from jobs.models import PollState
from tests.harness.parts import with_parts

NOW = int(datetime(2027, 3, 10, 12, 30, tzinfo=UTC).timestamp())
HOUR, DAY = 3600, 86_400


@pytest.fixture
def now(monkeypatch):
    """Stops the clock at `NOW`. It comes before signing in, or the session would have expired."""
    now = datetime.fromtimestamp(NOW, UTC)
    monkeypatch.setattr(timezone, "now", lambda: now)
    return now


@pytest.fixture
def schedd(now, fake):
    """The fake schedd, which the portal has watched for ten days."""
    schedd = fake.pool.schedds.create(name=fake.a.name, listed_at=now)
    PollState.objects.create(schedd=schedd, first_polled_at=now - timedelta(days=10))
    return fake.a


@pytest.fixture
def page(viewer):
    """The words of a page."""

    def words(url, **query):
        assert viewer.get(url, query).status_code == 200
        return re.sub(r"\s+", " ", unescape(strip_tags(with_parts(viewer, url, query))))

    return words
