import gc
import os
from contextlib import ExitStack

import pytest
from django.contrib.auth.models import Group, User
from django.test import Client
from hypothesis import settings as hypothesis_settings

from pools.condor.sources.base import LivePool
from pools.models import Pool
from pools.polling import readers
from portal.guides import checks
from portal.runtime import first_run
from tests.fakes import FakePool
from tests.harness.ce import Grid
from tests.harness.condor import CondorPool
from tests.harness.portal import Portal
from tests.harness.processes import MissingServiceError
from tests.harness.services import PostgreSQL, Redis

gc.set_threshold(50_000)  # as the portal's own command does
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    # So that `-m django_db` finds the tests that get the database through a fixture.
    for item in items:
        if "db" in item.fixturenames and not item.get_closest_marker("django_db"):
            item.add_marker(pytest.mark.django_db)
        if {"portal", "production", "own_condor"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)  # each migrates a database or starts a pool
    yield
    items.sort(key=lambda item: item.path.name != "test_faults.py")  # the longest starts first


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    if call.excinfo and call.excinfo.errisinstance(MissingServiceError):
        report.outcome, report.longrepr = "skipped", (__file__, 0, str(call.excinfo.value))
    if report.skipped and os.environ.get("FAIL_ON_SKIP"):
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr}"
    return report


@pytest.fixture
def fake(db, monkeypatch):
    """A live pool named `test`, with schedd `fake.a`."""
    fake = FakePool(Pool.objects.create(name="test", collector="collector.example", token="a.b.c"))
    real = readers.Reader

    def reader(origin, limit):
        return fake if isinstance(origin, LivePool) else real(origin, limit)

    monkeypatch.setattr(readers, "Reader", reader)
    monkeypatch.setattr(checks, "why_unreachable", lambda address: "")  # its hosts are made up
    return fake


def signed_in(name, *groups, **flags):
    user = User.objects.create_user(name, password="a long password", **flags)
    user.groups.set(Group.objects.filter(name__in=groups))
    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    client.user = user
    return client


@pytest.fixture
def viewer(db):
    return signed_in("viewer", "Viewer")


@pytest.fixture
def operator(db):
    return signed_in("operator", "Operator", is_staff=True)


@pytest.fixture
def admin(db):
    return signed_in("admin", is_staff=True, is_superuser=True)


@pytest.fixture
def api(viewer):
    def get(path, **query):
        response = viewer.get(f"/api/v1/{path}/", query)
        assert response.status_code == 200, response.content
        return response.json()

    return get


@pytest.fixture(scope="session")
def shared_condor():
    with CondorPool() as pool:
        yield pool


@pytest.fixture
def condor(shared_condor):
    """A real pool with empty queues. Its history holds earlier tests' jobs."""
    yield shared_condor
    shared_condor.clear()


@pytest.fixture
def own_condor():
    """For a test that leaves a pool unfit for others."""
    with CondorPool() as pool:
        yield pool


@pytest.fixture(scope="session")
def grid():
    """A token-only CE, `grid.ce`, and a pool that can submit to it, `grid.pool`."""
    with Grid() as grid:
        yield grid


@pytest.fixture
def watched(db, condor):
    return first_run.watch(condor.collector, "real")


@pytest.fixture
def portal(tmp_path):
    return Portal(tmp_path)


@pytest.fixture
def production(tmp_path):
    """A portal on PostgreSQL and Redis, which it has as `postgresql` and `redis`."""
    with ExitStack() as stack:
        database, broker = stack.enter_context(PostgreSQL()), stack.enter_context(Redis())
        portal = Portal(tmp_path, DATABASE_URL=database.url, REDIS_URL=broker.url)
        portal.postgresql, portal.redis = database, broker
        yield portal
