"""What counts as usage, on which day, and under whose name."""

from io import StringIO
from itertools import permutations

import pytest
from django.core.management import call_command

from jobs.ingest import store
from jobs.models import Job
from portal import cycle
from tests.usage.records import DAY, HOUR, NOON, Life, at, ran
from usage.accounting.ledger import Ledger
from usage.models import Entry

EARLIER = NOON - 5 * DAY
RESTARTED = Life(1, [(EARLIER, EARLIER + 3 * HOUR), (EARLIER + DAY, EARLIER + DAY + HOUR)])


def test_a_job_gives_every_figure(add, usage):
    add(ran(1, EARLIER, 3, RequestGPUs=2), ran(2, EARLIER, 1, ExitCode=1))
    hours = "core_hours", "gpu_hours", "cpu_hours", "memory_gb_hours", "memory_used_gb_hours"
    assert usage(*hours, "cpu_efficiency") == {"ann": (8, 6, 4, 8, 2, 0.5)}
    assert usage("succeeded_jobs", "failed_jobs", "estimated_core_hours") == {"ann": (1, 1, 0)}


@pytest.mark.parametrize(
    ("zone", "start", "hours"),
    [
        ("Europe/Zurich", "2026-03-28T22:00+01:00", {"03-28": 2, "03-29": 23, "03-30": 5}),
        ("Europe/Zurich", "2025-10-25T22:00+02:00", {"10-25": 2, "10-26": 25, "10-27": 3}),
        ("America/Santiago", "2025-09-06T22:00-04:00", {"09-06": 2, "09-07": 23, "09-08": 5}),
        ("Asia/Kathmandu", "2026-01-31T22:00+05:45", {"01-31": 2, "02-01": 24, "02-02": 4}),
    ],
)
def test_a_run_is_split_at_the_portals_midnights(add, usage, settings, zone, start, hours):
    settings.TIME_ZONE = zone
    add(ran(1, at(start), 30))
    found = [usage("core_hours", "cpu_hours", "jobs", day=f"{start[:5]}{day}") for day in hours]
    wanted = zip(hours.values(), (0, 0, 1), strict=True)
    assert found == [{"ann": (2 * own, own, jobs)} for own, jobs in wanted]


def test_time_with_no_record_is_estimated_until_one_comes(add, usage):
    figures = "core_hours", "cpu_hours", "lost_core_hours", "estimated_core_hours"
    add(RESTARTED.finished())
    assert usage(*figures, by="site") == {None: (6, 3, 6, 6), "S1": (2, 1, 0, 0)}
    assert usage(day="2026-06-05") == {"ann": 6}
    add(RESTARTED.epoch(0))
    assert usage(*figures, by="site") == {"S0": (6, 3, 6, 0), "S1": (2, 1, 0, 0)}


def test_checkpointed_time_is_not_lost_and_a_removed_run_counts(add, usage):
    removed = Life(2, [(EARLIER, EARLIER + HOUR)], more={"Owner": '"bob"'}).finished(status=3)
    add(RESTARTED.finished() | {"CommittedTime": 3 * HOUR}, removed)
    assert usage("core_hours", "lost_core_hours", "removed_jobs") == {
        "ann": (8, 2, 0),
        "bob": (2, 0, 1),
    }


def test_the_schedds_total_wins_over_a_second_or_two_in_an_epoch_record(add, usage):
    add(RESTARTED.finished(), RESTARTED.epoch(0) | {"EpochWriteDate": EARLIER + 3 * HOUR - 2})
    assert usage("core_hours", "estimated_core_hours") == {"ann": (8, 0)}


def test_jobs_on_the_schedd_do_not_count_and_pilots_are_apart(add, usage):
    pilot = ran(3, EARLIER, 5, PortalWorker='"portal/1"', JobUniverse=9, Owner='"pilot"')
    pilot |= {"RemoteUserCpu": 0, "CumulativeRemoteUserCpu": 0, "MemoryUsage": None}
    on_the_schedd = (ran(n, EARLIER, 1, JobUniverse=n) for n in (7, 12))
    add(*on_the_schedd, pilot, ran(4, EARLIER, 2))
    assert usage("core_hours", "jobs") == {"ann": (4, 1)}
    unreported = "cpu_hours", "cpu_efficiency", "memory_used_gb_hours"
    assert usage("core_hours", *unreported, kind="pilots") == {"pilot": (10, None, None, None)}


ROUTED = (
    ran(1, EARLIER, 1, RoutedToJobId='"2.0"'),
    ran(2, EARLIER, 1, RoutedFromJobId='"1.0"', RequestCpus=4),
    ran(3, EARLIER, 8, RoutedToJobId='"9.0"'),  # its copy is in another pool
)


@pytest.mark.parametrize("order", list(permutations(ROUTED[:2])))
def test_a_routed_job_counts_once(add, usage, order):
    for ad in (*order, ROUTED[2], *order):
        add(ad)
    assert usage("core_hours", "jobs") == {"ann": (20, 2)}


def test_absurd_values_cost_only_themselves(add, usage):
    add(
        ran(1, EARLIER, 1, RemoteWallClockTime=2**31 - 1, RequestMemory=2**31 - 1),
        ran(2, EARLIER, 1, JobCurrentStartDate=1, JobStartDate=1, CumulativeRemoteUserCpu=1e15),
        ran(3, EARLIER, 1, JobCurrentStartDate=2**32 - 1, RequestCpus='"many"'),
    )
    assert usage("core_hours", "estimated_core_hours", "jobs") == {"ann": (5, 3, 3)}


def test_a_running_job_counts_to_the_last_poll_without_being_rewritten(
    fake, poll, usage, monkeypatch
):
    monkeypatch.setattr(store, "ALWAYS_READ", 0)
    monkeypatch.setattr(store, "SIGHTING_PERIOD_SECONDS", 10**10)
    life = Life(1, [(NOON - HOUR, NOON + 13 * HOUR)])
    fake.a.queue["1.0"] = life.running(0)
    poll(at=NOON)
    assert usage("core_hours", "cpu_hours") == {"ann": (2, None)}
    entry = Entry.objects.values_list("evidence").get()
    poll(at=NOON + 12 * HOUR + 1800)
    assert (usage(day="2026-06-10"), usage(day="2026-06-11")) == ({"ann": 26}, {"ann": 1})
    assert Entry.objects.values_list("evidence").get() == entry

    fake.a.down = True
    poll(at=NOON + 2 * DAY)
    assert usage() == {"ann": 27}
    fake.a.down = False
    fake.a.queue.clear()
    fake.a.history.append(life.finished())
    poll()
    assert usage("core_hours", "cpu_hours", "estimated_core_hours") == {"ann": (28, 14, 0)}


def test_polls_alone_follow_a_job_from_site_to_site(fake, poll, usage):
    life = Life(1, [(NOON + n * DAY, NOON + n * DAY + 2 * HOUR) for n in range(3)])
    for ad, time in [
        (life.running(0, HOUR), NOON + HOUR),
        (life.running(1, HOUR), NOON + DAY + HOUR),
        (life.evicted(1), NOON + DAY + 3 * HOUR),
    ]:
        fake.a.queue["1.0"] = ad
        poll(at=time)
    fake.a.queue.clear()
    fake.a.history.append(life.finished())
    poll(at=NOON + 3 * DAY)
    figures = "core_hours", "cpu_hours", "lost_core_hours", "estimated_core_hours"
    assert usage(*figures, by="site") == {
        "S0": (4, 2, 4, 0),
        "S1": (4, 2, 4, 0),
        "S2": (4, 2, 0, 0),
    }


def test_a_run_keeps_its_memory_when_the_job_is_held_and_given_more(fake, poll, usage):
    life = Life(1, [(NOON, NOON + HOUR), (NOON + DAY, NOON + DAY + HOUR)])
    more = {"RequestMemory": 16_384}
    fake.a.queue["1.0"] = life.evicted(0) | {"JobStatus": 5}
    poll(at=NOON + 2 * HOUR)
    fake.a.queue["1.0"] = life.evicted(0) | more | {"EnteredCurrentStatus": NOON + 3 * HOUR}
    poll(at=NOON + 4 * HOUR)
    fake.a.queue.clear()
    fake.a.history.append(life.finished() | more)
    poll(at=NOON + 2 * DAY)
    assert usage("memory_gb_hours", by="site") == {"S0": 2, "S1": 16}


def test_a_vanished_job_stops_counting_and_its_late_record_corrects_it(
    fake, poll, add, usage, clock
):
    life = Life(1, [(NOON, NOON + 2 * HOUR)])
    figures = "core_hours", "estimated_core_hours", "unknown_jobs", "succeeded_jobs"
    fake.a.queue["1.0"] = life.running(0)
    poll(at=NOON + HOUR)
    fake.a.queue.clear()
    poll(at=NOON + DAY)
    poll(at=NOON + 40 * DAY)
    assert usage(*figures) == {"ann": (2, 2, 1, 0)}
    cycle.retention.expire(clock.now())
    assert not Job.objects.exists()
    add(life.finished())
    assert usage(*figures) == {"ann": (4, 0, 0, 1)}
    assert usage(day="2026-06-11") == {}


def test_a_job_with_a_false_start_date_stops_counting_when_it_ends(fake, poll, usage):
    life = Life(1, [(NOON, NOON + HOUR)])
    fake.a.queue["1.0"] = life.running(0) | {"JobCurrentStartDate": NOON + 20 * HOUR}
    poll(at=NOON + 60)
    fake.a.queue.clear()
    fake.a.history.append(life.finished())
    poll(at=NOON + 3 * DAY)
    assert usage("core_hours", "jobs") == {"ann": (2, 1)}


def test_the_jobs_of_a_deleted_schedd_do_not_run_on_when_it_comes_back(fake, poll, usage, api):
    fake.a.queue["1.0"] = Life(1, [(NOON - HOUR, NOON + HOUR)]).running(0)
    poll(at=NOON)
    fake.pool.schedds.all().delete()
    fake.a.queue.clear()
    poll(at=NOON + DAY)
    poll(at=NOON + 2 * DAY)
    assert usage() == {"ann": 2}
    [gap] = api("usage")["gaps"]
    assert (gap["starts_at"], gap["ends_at"]) == ("2026-06-10T12:00:00Z", "2026-06-11T12:00:00Z")


def test_a_poll_that_dies_while_counting_is_made_good_by_the_next(fake, poll, usage, monkeypatch):
    fake.a.history.append(ran(1, EARLIER, 1))
    add = Ledger.add
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "add", lambda ledger, reports: add(ledger, reports) / 0)
        poll()
    assert (usage(), Job.objects.count()) == ({}, 0)
    poll()
    poll()
    assert usage("core_hours", "jobs") == {"ann": (2, 1)}


def test_an_edited_global_id_makes_no_second_job(fake, poll, add, usage):
    life = Life(1, [(NOON - 2 * HOUR, NOON - HOUR), (NOON, NOON + HOUR)])
    edited = {"GlobalJobId": '"mine"'}
    fake.a.queue["1.0"] = life.running(1)
    poll(at=NOON + 60)
    add(life.epoch(1) | edited)
    fake.a.queue.clear()
    fake.a.history.append(life.finished() | edited)
    poll(at=NOON + DAY)
    add(life.epoch(0), life.finished() | edited)
    assert usage("core_hours", "jobs") == {"ann": (4, 1)}


def test_jobs_with_one_id_on_two_schedds_are_two(add, usage):
    add(ran(1, EARLIER, 1), ran(1, EARLIER, 1, GlobalJobId='"b.example#1.0#1000"'))
    assert usage("jobs") == {"ann": 2}


def test_a_file_does_not_rename_what_polls_have_counted(fake, poll, add, usage):
    job = ran(1, EARLIER, 1, JobBatchName='"first"', Cmd='"second"')
    fake.a.history.append(job)
    poll()
    fake.pool.save_fields(workflow_attributes="Cmd")
    add(job)
    assert usage(by="workflow") == {"first": 2}


def test_days_keep_their_zone_until_a_recount(add, usage, api, settings):
    late = at("2026-06-01T22:00Z")
    add(ran(1, late, 1))
    settings.TIME_ZONE = "Asia/Tokyo"
    add(ran(2, late, 1))
    assert usage(day="2026-06-01") == {"ann": 4}
    assert "To count them in Asia/Tokyo, run recount_usage." in api("usage")["notes"][0]
    call_command("recount_usage", stdout=StringIO())
    assert (usage(day="2026-06-01"), usage(day="2026-06-02")) == ({}, {"ann": 4})
    assert api("usage")["time_zone"] == "Asia/Tokyo"
