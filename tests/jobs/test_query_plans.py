"""What PostgreSQL reads when its statistics mislead it. Rows are counted, not seconds."""

import pytest
from django.db import connection

from jobs.models import Job

pytestmark = pytest.mark.django_db

JOBS = 300


def rows_read():
    if connection.vendor != "postgresql":
        return 0  # SQLite does not say
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables"
            " WHERE relname = 'jobs_job'"
        )
        return cursor.fetchone()[0]


def test_finding_jobs_before_there_are_statistics_does_not_reread_the_table_for_each(fake):
    for _ in range(JOBS):
        fake.a.submit()
    fake.poll()
    jobs = Job.objects.filter(schedd=Job.objects.first().schedd)
    wanted = set(jobs.keyed()[:12])

    before = rows_read()
    assert set(jobs.among(wanted).keyed()) == wanted
    assert rows_read() - before <= 20 * JOBS
