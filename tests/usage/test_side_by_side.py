import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import connection

from pools.condor.sources.dumps import history
from tests.usage.records import DAY, NOON, history_text, ran
from usage.importing import files


@pytest.mark.django_db(transaction=True)
def test_a_poll_and_two_imports_of_the_same_jobs_at_once_count_them_once(
    fake, poll, usage, tmp_path, monkeypatch
):
    monkeypatch.setattr(files, "Reader", lambda origin, limit: fake)
    monkeypatch.setattr(history, "BATCH", 10)
    fake.a.history[:] = [ran(n, NOON - DAY + n, 1) for n in range(150)]
    (path := tmp_path / "history").write_text(history_text(fake.a.history))
    together = threading.Barrier(3)

    def add():
        call_command("import_ads", path, pool="test", stdout=StringIO())

    def run(work):
        with closing(connection):
            together.wait()
            work()

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(run, [add, poll, add]))
    assert not fake.pool.schedds.get().error
    assert usage("core_hours", "jobs") == {"ann": (300, 150)}
