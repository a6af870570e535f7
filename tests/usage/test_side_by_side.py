"""Polls and imports write to one ledger, which on PostgreSQL they can do at the same time."""

import json
import subprocess

import pytest

from tests.usage.records import DAY, NOON, history_text, ran

pytestmark = pytest.mark.services

JOBS = 6_000


def test_imports_of_the_same_jobs_at_once_count_them_once(production, tmp_path):
    (path := tmp_path / "history").write_text(
        history_text(ran(n, NOON - DAY, 1) for n in range(JOBS))
    )
    production.run("migrate")
    production.python("Pool.objects.create(name='live', collector='127.0.0.1:1')")
    command = "import_ads", path, "--pool", "live"
    imports = [production.start(*command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in imports] == [0, 0]
    total = json.loads(production.run("usage", "--to", "2026-06-10", "--format", "json"))["total"]
    assert (total["core_hours"], total["jobs"]) == (2 * JOBS, JOBS)
