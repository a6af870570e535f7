from datetime import timedelta
from io import StringIO
from unittest.mock import patch

import pytest
from django.contrib import admin
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone
from django_celery_beat.models import PeriodicTask

from jobs.models import Job
from pools import trends
from pools.models import Pool
from portal import cycle, environment, tasks
from portal.defaults import add_defaults
from portal.runtime import first_run, schedule
from portal.sample import setup
from tests.harness.processes import reserve_port
from throttling.provisioning.log import latest_decisions
from throttling.tasks import run_worker_cycle
from web.ranges import Range

pytestmark = pytest.mark.django_db


def test_poll_says_in_one_line_what_is_wrong():
    with pytest.raises(CommandError, match="There is no pool yet"):
        call_command("poll")
    with pytest.raises(CommandError, match="HOST or HOST:PORT"):
        call_command("poll", collector="not; a host")
    with pytest.raises(
        CommandError, match=r"closed: The collector at 127\.0\.0\.1:\d+ is unreachable"
    ):
        call_command(
            "poll", collector=f"127.0.0.1:{reserve_port()}", pool="closed", stdout=StringIO()
        )
    with pytest.raises(CommandError, match="no pool named other; the pools are closed"):
        call_command("poll", pool="other")


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("PORTAL_KEEP_FINISHED_DAYS", "a month")
    with pytest.raises(ImproperlyConfigured, match="PORTAL_KEEP_FINISHED_DAYS is “a month”"):
        environment.positive("PORTAL_KEEP_FINISHED_DAYS", 30)


def test_the_migrations_match_the_models():
    output = StringIO()
    call_command("makemigrations", check=True, dry_run=True, stdout=output)
    assert "No changes" in output.getvalue()


def test_the_admin_and_the_settings_pass_djangos_checks():
    admin.autodiscover()
    assert checks.run_checks() == []


def test_a_command_migrates_only_when_a_migration_is_new(db):
    with patch.object(first_run, "call_command") as run:
        first_run.migrate()
        run.assert_not_called()
        MigrationRecorder(connection).record_unapplied("knox", "0009_extend_authtoken_field")
        first_run.migrate()
        run.assert_called_once()


def test_the_schema_is_valid_and_has_no_guesses():
    output = StringIO()
    call_command("spectacular", validate=True, fail_on_warn=True, stdout=output)
    assert "/api/v1/jobs/" in output.getvalue()


def test_the_embedded_schedule_follows_edits_and_upgrades_keep_them():
    task = PeriodicTask.objects.get(task=schedule.POLL_TASK)
    last_runs = {}
    assert len(list(schedule.due_tasks(last_runs))) == len(schedule.DEFAULTS)
    last_runs[task.pk] = timezone.now() - timedelta(seconds=20)
    assert list(schedule.due_tasks(last_runs)) == []
    task.interval.every = 10
    task.interval.save()
    add_defaults()
    assert list(schedule.due_tasks(last_runs)) == [task]
    assert schedule.poll_interval_seconds() == 10


def test_the_beat_tasks_poll_record_and_expire(fake):
    fake.a.submit()
    tasks.poll_pools()
    tasks.compute_statistics()
    tasks.expire()
    points = fake.pool.trend_points.filter(series="pool")
    assert {point.figures["idle_jobs"] for point in points} == {1}
    fake.a.submit()
    Pool.objects.update(polling=False)
    tasks.poll_pools()
    assert Job.objects.count() == 1


def test_a_new_pools_queues_know_their_demand_as_soon_as_it_has_been_polled():
    setup.set_up_sample(jobs=200)
    run_worker_cycle()  # all tasks are due at the start, and this one is the quickest
    unknown = {last.reason for last in latest_decisions().values() if last.wanted is None}
    assert unknown == {"the pool's jobs have not been read yet"}
    tasks.poll_pools()
    assert not [last for last in latest_decisions().values() if "been read" in last.reason]


def test_the_sample_pool_is_consistent_moves_and_is_labelled(api, viewer, monkeypatch):
    pool = setup.set_up_sample(jobs=1_000)
    moment = timezone.now()
    monkeypatch.setattr(Pool, "now", property(lambda pool: moment))
    cycle.run_cycle(pool)
    first = api("pools/sample")
    assert 700 < first["queued_jobs"] < 1_400
    assert first["running_cores"] == first["cores_by_use"]["running"] > 0
    assert [use for use, cores in first["cores_by_use"].items() if not cores] == ["other"]
    assert api("capacity")["gpu_jobs"]["idle_gpus"] > 0
    assert min(first["held_jobs"], first["failed_jobs"], first["removed_jobs"]) > 0
    day = trends.points(pool, "pool", Range.of_span("24h", moment))
    assert len(day) > 140
    assert all(point.figures for point in day)
    for url in (
        "/",
        "/jobs/",
        "/machines/",
        Job.objects.first().get_absolute_url(),
    ):
        assert "Sample pool." in viewer.get(url).text

    finished = api("jobs", queued="false")["count"]
    moment += timedelta(minutes=30)
    cycle.run_cycle(pool)
    assert api("jobs", queued="false")["count"] > finished
    assert api("jobs", status="vanished")["count"] == 0

    year = api("pools/sample/trend", span="1y", page_size=1000)["results"]
    assert len(year) > 360
    assert sum(point["extremes"].get("running_cores", [1])[0] == 0 for point in year) in (1, 2)
    site = {"by": "site", "name": "T2_XC_Canyon", "span": "7d"}
    for past in ("trend", "endings"):
        assert api(f"history/{past}", **site)["count"] > 160
    marks = [mark["kind"] for mark in api("history/marks", **site)["results"]]
    assert (marks.count("edit"), {*marks}) == (1, {"problem", "throttle", "edit"})
    assert pool.problems.filter(started_at__lt=moment - timedelta(days=1)).count() == 2
