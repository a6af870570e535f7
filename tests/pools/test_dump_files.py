"""Dump files as people really save them, and what the import says about them."""

import gzip
import json
import re
from io import StringIO
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from pools.models import Pool
from portal import cycle

pytestmark = pytest.mark.django_db

CASES = Path(__file__).parents[1] / "cases"
EPOCHS = (CASES / "epochs.long").read_text()
CHAIN = "1+" * 90_000 + "1"
IDS = {"ClusterId": 7, "ProcId": 0, "JobStatus": 2}


def jobs(count, at=1_700_000_000, extra=""):
    return "".join(
        f'ClusterId = {n}\nProcId = 0\nJobStatus = 1\nGlobalJobId = "a#{n}.0#1"\n'
        f"{extra}ServerTime = {at}\n\n"
        for n in range(1, count + 1)
    )


@pytest.fixture
def load(tmp_path):
    def load(content, name="q"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        output = StringIO()
        call_command("import_ads", tmp_path / name, pool="dumped", stdout=output, stderr=output)
        return output.getvalue()

    return load


def test_the_new_syntax_is_read(load, api):
    assert load((CASES / "new-format.long").read_text()) == "q: 2 queued jobs\n"
    assert [job["owner"] for job in api("jobs")["results"]] == ["u1", "u1"]


def test_a_gzipped_dump_is_the_same_dump(load):
    assert load(gzip.compress(jobs(3).encode()), "q.gz") == "q.gz: 3 queued jobs\n"
    assert "already imported" in load(jobs(3))


def test_the_size_limit_applies_after_unpacking(load, settings):
    settings.PORTAL_MAX_DUMP_MB = 1
    with pytest.raises(CommandError, match="unpacked, it is too large; the limit is 1 MB"):
        load(gzip.compress(jobs(1).encode() + b"\n" * 2**20))


def test_a_gzipped_file_that_is_cut_off_is_refused(load):
    with pytest.raises(CommandError, match="the gzipped file is cut off"):
        load(gzip.compress(jobs(100).encode())[:-20])


@pytest.mark.parametrize("retype", [float, str])
def test_json_whose_integers_another_tool_retyped_is_read(load, api, retype):
    numbers = IDS | {"RequestCpus": 4, "QDate": 1_700_000_000}
    load(json.dumps([{name: retype(n) for name, n in numbers.items()} | {"Owner": "007"}]))
    [job] = api("jobs")["results"]
    assert (job["job_id"], job["status"], job["cores"]) == ("7.0", "running", 4)
    assert (job["owner"], job["submitted_at"][:10]) == ("007", "2023-11-14")


def test_a_retyped_id_leaves_the_texts_of_a_typed_ad_alone(load, api):
    load(json.dumps([IDS | {"ClusterId": "7", "Owner": "1234"}]))
    assert [(job["job_id"], job["owner"]) for job in api("jobs")["results"]] == [("7.0", "1234")]


@pytest.mark.parametrize("content", ["", "\n\n-- Schedd: a : <192.0.2.1:9618?... @ 1/1/27\n"])
def test_the_output_for_an_empty_queue_is_named_as_such(load, content):
    with pytest.raises(CommandError, match=r"the file is empty.*an empty queue"):
        load(content)


def xml(value):
    ids = "".join(f'<a n="{name}"><i>{n}</i></a>' for name, n in IDS.items())
    return f'<classads><c><a n="Deep">{value}</a>{ids}</c></classads>'


DEEP = {
    "long": jobs(1, extra=f"Deep = {CHAIN}\n"),
    "new": f"[ Deep = {CHAIN}; ClusterId = 7; ProcId = 0; JobStatus = 2 ]",
    "json": json.dumps([IDS | {"Deep": f"/Expr({CHAIN})/"}]),
    "xml": xml(f"<e>{CHAIN}</e>"),
    "selections": jobs(1, extra=f"Deep = a{'.a' * 90_000}\n"),
    "calls": jobs(1, extra=f"Deep = {'f(1,1) is ' * 50_000}1\n"),
    "xml lists": xml("<l>" * 90_000 + "</l>" * 90_000),
    "xml lists that cannot be stored": xml("<l>" * 500 + "</l>" * 500),
}


@pytest.mark.parametrize("form", DEEP)
def test_a_value_too_deep_for_the_library_costs_only_itself(load, api, form):
    assert "left out unreadable Deep" in load(DEEP[form])
    assert api("jobs")["count"] == 1


def test_a_long_flat_value_is_kept(load):
    assert load(jobs(1, extra=f"Flat = {{{'-1.5,' * 20_000}1}}\n")) == "q: 1 queued job\n"


@pytest.mark.parametrize("other", ["1", "\"a;'RequestCpus'=9;'B'=\"", "[ A = 1; RequestCpus = 9 ]"])
def test_references_are_followed_whatever_else_an_ad_holds(load, api, other):
    load(jobs(1, extra=f"RequestCpus = MY.Half * 2\nHalf = Two\nTwo = 2\nZ = {other}\n"))
    assert api("jobs")["results"][0]["cores"] == 4


def test_progress_is_read_of_every_job_whatever_its_step_is_called(load, api):
    each = (
        f"ClusterId = {n}\nProcId = 0\nJobStatus = 2\nChirpCMSSW_s{n}_Events = {n}\n\n"
        for n in range(1, 251)
    )
    load("".join(each))
    found = api("jobs", page_size=250)["results"]
    assert sorted(job["progress"]["events"] for job in found) == list(range(1, 251))


def test_epoch_records_are_runs_and_not_queued_jobs(load, api):
    assert load(EPOCHS) == "q: 14 runs\n"
    assert api("jobs", status="running")["count"] == 0
    assert api("dumps")["results"][0]["counts"] == {"run": 14}


def test_runs_are_known_without_their_footers(load):
    assert load(re.sub(r"\*\*\*.*", "", EPOCHS)) == "q: 14 runs\n"


def test_the_oldest_epoch_files_are_dated_by_their_footers(load, api):
    assert load(re.sub(r"EpochWriteDate.*\n|EPOCH ", "", EPOCHS)) == "q: 14 runs\n"
    assert api("dumps")["results"][0]["taken_at"].startswith("2026-12-31T23:07:22")


def test_transfer_records_are_no_runs(load):
    record = "ClusterId = 1\nProcId = 0\nEpochWriteDate = 1798758081\n"
    footer = '*** {} ClusterId=1 ProcId=0 RunInstanceId=0 Owner="a" CurrentTime=1798758081\n'
    records = [
        record + "\n",
        record + footer.format("INPUT"),
        record + "JobStatus = 2\n" + footer.format("SPAWN"),
        record + 'JobStatus = 2\nEpochAdType = "CHECKPOINT"\n\n',
        record + 'JobStatus = 2\nEpochAdType = "EPOCH"\n\n',
    ]
    assert load("".join(records)) == "q: 1 run, 4 other ads\n"


def test_the_report_says_what_a_file_replaced(load):
    load(jobs(10))
    assert "q: replaces the 10 queued jobs of q, imported 20" in load(jobs(2))
    report = load(jobs(3, at=1_700_003_600), "later")
    assert "later: replaces the 2 queued jobs of q, imported" in report
    assert "10 queued jobs" not in report


def test_the_report_says_when_a_file_is_too_old_to_count(load):
    load(jobs(2, at=1_700_003_600), "later")
    assert re.search("the newer later, .* counts in place of its 10 queued jobs", load(jobs(10)))


def test_search_forgets_the_names_that_the_jobs_had_before_an_edit(load, api):
    def found():
        return [hit["name"] for hit in api("search", q="flow")["results"]]

    load(jobs(2, extra='JobBatchName = "old flow"\nTask = "new flow"\n'))
    assert found() == ["old flow"]
    Pool.objects.update(workflow_attributes="Task")
    cycle.run_cycle(Pool.objects.get())
    assert found() == ["new flow"]


def test_files_that_add_up_replace_nothing(load):
    load(jobs(2), "some")
    assert load(jobs(3, at=1_700_000_010), "more") == "more: 3 queued jobs\n"


def test_the_report_of_an_upload_is_on_a_page_that_does_not_reload_itself(admin):
    def upload(text):
        file = SimpleUploadedFile("q.txt", text.encode())
        return admin.post("/upload/", {"name": "up", "files": [file]}, follow=True).text

    upload(jobs(10))
    page = upload(jobs(2, extra="RequestMemory = 2 GB\n"))
    assert "q.txt, line 5: left out unreadable RequestMemory" in page
    assert "q.txt: replaces the 10 queued jobs of q.txt" in page
    assert "Open the pool" in page
    assert "hx-trigger" not in page
