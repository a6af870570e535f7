import gzip
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from jobs.models import Job
from pools.models import Dump, Pool

pytestmark = pytest.mark.django_db

TAKEN = 1_400_000_000  # 2014


def job(number, status=1, extra=""):
    return (
        f"ClusterId = {number}\nProcId = 0\nJobStatus = {status}\nServerTime = {TAKEN}\n"
        f"EnteredCurrentStatus = {TAKEN - 60}\n{extra}\n"
    )


@pytest.fixture
def load(tmp_path):
    def load(**files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode(errors="surrogateescape"))
        output = StringIO()
        call_command("import_ads", *(tmp_path / n for n in files), pool="dumped", stdout=output)
        return output.getvalue()

    return load


def stored():
    return list(Job.objects.order_by("pk").values()), list(Dump.objects.values())


def test_a_dump_is_a_pool_at_its_own_time(load, api):
    output = load(q=job(1, 2) + job(2, 4, "ExitCode = 0\n"))
    assert output == "q: 1 queued job, 1 finished job\n"
    assert api("jobs", status="running")["results"][0]["run_seconds"] == 60
    pool = api("pools/dumped")
    assert (pool["running_jobs"], pool["finished_jobs"], pool["stale"]) == (1, 1, False)
    assert api("jobs", ended_within_hours=24)["count"] == 1
    assert pool["polled_at"].startswith("2014-05-13")


def test_what_a_dump_does_not_hold_is_unknown(load, api):
    load(q=job(1))
    pool = api("pools/dumped")
    assert (pool["idle_jobs"], pool["cores"], pool["finished_jobs"]) == (1, None, None)


def test_importing_twice_changes_nothing_even_under_another_name(load):
    load(q=job(1))
    before = stored()
    assert "already imported" in load(q=job(1))
    assert "already imported" in load(copy=job(1))
    assert stored() == before


def test_jobs_without_a_global_id_are_told_apart_by_their_file(load):
    load(first=job(1), second=job(1, 2))
    assert sorted(Job.objects.values_list("global_id", flat=True)) == ["first#1.0", "second#1.0"]


def test_history_wins_over_the_queue_in_either_order(load):
    global_id = 'GlobalJobId = "a#1.0#1"\n'
    load(history=job(1, 4, global_id))
    load(q=job(1, 2, global_id))
    assert Job.objects.get().status == "completed"


def test_a_newer_file_of_one_name_replaces_its_queue_and_loses_no_job(load):
    load(q=job(1) + job(2, 4))
    load(q=job(3))
    assert dict(Job.objects.values_list("cluster", "status")) == {
        1: "vanished",
        2: "completed",
        3: "idle",
    }


def test_of_two_snapshots_of_one_queue_the_newer_counts(load, api):
    def snapshot(number, later):
        return job(number, 2, f'GlobalJobId = "a#{number}.0#1"\n').replace(
            str(TAKEN), str(TAKEN + later)
        )

    load(ten=snapshot(3, 3600), ten_more=snapshot(4, 3630))
    load(nine=snapshot(1, 0), ten=snapshot(2, 0))
    assert sorted(job["job_id"] for job in api("jobs", status="running")["results"]) == [
        "3.0",
        "4.0",
    ]


def test_htcondors_own_functions_work_in_a_dump(load):
    load(q=job(1, 1, 'RequestCpus = stringListSize("a,b,c")\n'))
    assert Job.objects.get().cores == 3


def test_one_bad_byte_costs_no_job(load):
    load(q=job(1) + job(2, 5, 'HoldReason = "bad \udcff byte"\n') + job(3))
    assert Job.objects.count() == 3
    assert Job.objects.get(cluster=2).hold_reason == "bad \ufffd byte"


def test_secrets_are_not_stored(load):
    load(q=job(1, 2, 'ClaimId = "hunter2"\nEnvironment = "A=hunter2"\nArgs = "--token=hunter2"\n'))
    content = gzip.decompress(Dump.objects.get().content)
    assert b"Args" in content
    assert b"hunter2" not in content


def test_a_bad_file_leaves_the_pool_as_it_was(load):
    load(q=job(1))
    before = stored()
    with pytest.raises(CommandError, match="cut, line 7: the file is cut off"):
        load(good=job(2), cut=job(3) + 'Owner = "use')
    assert stored() == before


def test_an_oversized_file_is_refused_and_makes_no_pool(load, settings):
    settings.PORTAL_MAX_DUMP_MB = 1
    with pytest.raises(CommandError, match="big: 2 MB is too large; the limit is 1 MB"):
        load(big="#" * 2**21)
    assert not Pool.objects.exists()


def test_dumps_cannot_be_mixed_into_a_live_pool(load):
    Pool.objects.create(name="dumped", collector="collector.example")
    with pytest.raises(CommandError, match="is a live pool"):
        load(q=job(1))


def test_only_machine_ads_are_slots_and_a_repeated_name_counts_twice(load, api):
    slot = 'MyType = "Machine"\nName = "slot1@n"\nCpus = 2\nState = "Claimed"\n\n'
    assert (
        load(status=slot * 2 + slot.replace("Machine", "StartD")) == "status: 2 slots, 1 other ad\n"
    )
    pool = api("pools/dumped")
    assert (pool["slots"], pool["used_cores"], pool["queued_jobs"]) == (2, 4, None)


def test_a_change_of_plan_reads_a_dump_again(load):
    load(q=job(1, 1, 'Project = "p"\n') + job(2, 4, 'Project = "p"\n'))
    Pool.objects.update(workflow_attributes="Project")
    call_command("poll", stdout=StringIO())
    assert list(Job.objects.values_list("workflow", flat=True)) == ["p", "p"]


@pytest.mark.parametrize(("url", "field"), [("/upload/", "name"), ("/api/v1/dumps/", "pool")])
def test_staff_can_upload_and_viewers_cannot(url, field, operator, viewer):
    def upload(client, text):
        file = StringIO(text)
        file.name = "q.txt"
        return client.post(url, {field: "uploaded", "files": [file]})

    assert upload(viewer, job(1)).status_code == 403
    refused = upload(operator, "not a dump")
    assert refused.status_code == 400
    assert "q.txt, line 1: no ClassAds found" in refused.text
    assert upload(operator, job(1)).status_code in (201, 302)
    assert Job.objects.get().schedd.pool.name == "uploaded"
