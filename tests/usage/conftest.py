import gzip
from datetime import UTC, datetime
from io import StringIO

import pytest
from django.core.management import call_command
from django.utils import timezone

from portal import cycle
from tests.usage.records import NOON, history_text
from usage.forms import ReportForm
from usage.importing import files


class Clock:
    time = NOON

    def now(self):
        return datetime.fromtimestamp(self.time, UTC)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(timezone, "now", clock.now)
    return clock


@pytest.fixture
def poll(fake, clock):
    """Only the schedds, which is far quicker than a whole cycle."""

    def poll(at=None):
        clock.time = at or clock.time + 1
        for schedd in list(fake.pool.schedds.all()) or cycle.poll_collector(fake.pool):
            cycle.poll_schedd(schedd)

    return poll


@pytest.fixture
def add(fake, clock, tmp_path, monkeypatch):
    """Imports ads, or a text, into the live pool. Returns what the command printed."""
    monkeypatch.setattr(files, "Reader", lambda origin, limit: fake)

    def add(*content, gzipped=False):
        text = (content[0] if isinstance(content[0], str) else history_text(content)).encode()
        (path := tmp_path / "history").write_bytes(gzip.compress(text) if gzipped else text)
        printed = StringIO()
        call_command("import_ads", path, pool="test", stdout=printed, stderr=printed)
        return printed.getvalue()

    return add


@pytest.fixture
def usage(fake):
    """A figure by name, or several of them. `day` narrows it to one day."""

    def usage(*figures, day=None, **query):
        days = {"from": day or "2026-01-01", "to": day or "2026-12-31"}
        form = ReportForm(fake.pool, days | query)
        assert form.is_valid(), form.errors
        figures = figures or ("core_hours",)
        return {
            row["name"]: tuple(row[name] for name in figures) if figures[1:] else row[figures[0]]
            for row in form.report.rows()
        }

    return usage
