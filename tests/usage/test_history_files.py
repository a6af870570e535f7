"""Old history files, added to a live pool."""

import gzip
import json
import re
from datetime import timedelta
from io import StringIO
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from jobs.models import Job
from pools.condor.sources.dumps import history, streaming
from pools.models import Pool
from tests.usage.records import DAY, HOUR, NOON, Life, history_text, ran
from usage.importing import uploads
from usage.models import Entry, Import, Name, Total

EPOCHS = Path(__file__).parents[1] / "cases/epochs.long"
MAY = NOON - 30 * DAY
ADS = [ran(n, MAY + n * HOUR, 1) for n in range(1, 41)]
VALUES = [{name: json.loads(str(value)) for name, value in ad.items()} for ad in ADS]


def as_xml(ad):
    tags = {name: "s" if isinstance(value, str) else "i" for name, value in ad.items()}
    lines = (f'  <a n="{name}"><{t}>{ad[name]}</{t}></a>\n' for name, t in tags.items())
    return f"<c>\n{''.join(lines)}</c>\n"


NEW = ["[\n" + "".join(f"  {k} = {v};\n" for k, v in ad.items()) + "]\n" for ad in ADS]
TEXTS = {
    "raw": history_text(ADS),
    "long from Windows": "\ufeff" + history_text(ADS).replace("***", "\n#").replace("\n", "\r\n"),
    "json": "[\n" + "\n,\n".join(json.dumps(ad, indent=2) for ad in VALUES) + "\n]\n",
    "indented json": json.dumps([ad | {"ToE": [{"How": 1}]} for ad in VALUES], indent=4),
    "json lines": "\n".join(map(json.dumps, VALUES)),
    "json on one line": json.dumps(VALUES),
    "xml": f"<classads>\n{''.join(map(as_xml, VALUES))}</classads>\n",
    "new": "".join(NEW),
    "coloured": re.sub(r"(?m)^\w+", "\x1b[01;31m\x1b[K\\g<0>\x1b[m\x1b[K", history_text(ADS)),
    "coloured json": "\n".join(f"\x1b[1;39m{json.dumps(ad)}\x1b[0m" for ad in VALUES),
    "new in a list": "{\n" + ",\n".join(NEW) + "}\n",
}


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(streaming, "PIECE", 2_000)
    monkeypatch.setattr(history, "BATCH", 15)


@pytest.mark.parametrize("form", TEXTS)
def test_a_file_is_read_in_pieces_whatever_its_form(add, usage, small_pieces, monkeypatch, form):
    if "one line" not in form:
        monkeypatch.setattr(streaming, "LONGEST_PIECE", 5_000)
    assert add(TEXTS[form], gzipped="json" in form) == "history: 40 finished jobs\n"
    assert usage("core_hours", "jobs") == {"ann": (80, 40)}
    assert not Job.objects.exists()


def test_a_file_that_cannot_be_cut_into_pieces_is_refused(add, small_pieces, monkeypatch):
    monkeypatch.setattr(streaming, "LONGEST_PIECE", 5_000)
    with pytest.raises(CommandError, match=r"line 1: no line in the next .* begins another ad"):
        add(TEXTS["json on one line"])


def test_what_comes_before_a_fault_is_kept_and_the_rest_can_follow(add, usage, small_pieces):
    cut = TEXTS["raw"][:-100]
    with pytest.raises(CommandError, match=rf"line {cut.count(chr(10))}\b.* cut off"):
        add(cut.rpartition("\n")[0])
    assert usage("jobs") == {"ann": 39}
    assert add(*ADS) == "history: 40 finished jobs; 39 added nothing new\n"
    assert usage("jobs") == {"ann": 40}


@pytest.mark.parametrize("form", ["raw", "json", "xml"])
def test_a_gzipped_file_counts_up_to_where_it_is_cut_off(usage, tmp_path, form):
    (path := tmp_path / "a.gz").write_bytes(gzip.compress(TEXTS[form].encode(), 0)[:-200])
    with pytest.raises(CommandError, match=r"line \d{3,}: from here on, the gzipped file is cut"):
        call_command("import_ads", path, pool="test", stdout=StringIO())
    assert usage("jobs") == {"ann": 39}


def test_a_bad_file_does_not_stop_the_others(add, usage, tmp_path):
    (broken := tmp_path / "a.gz").write_bytes(gzip.compress(TEXTS["raw"].encode())[:20])
    (good := tmp_path / "b").write_text(history_text(ADS[:1]))
    with pytest.raises(CommandError, match=r"a\.gz: .*gzipped file is cut off or damaged"):
        call_command("import_ads", broken, good, pool="test", stdout=StringIO())
    assert usage("jobs") == {"ann": 1}


def test_it_says_what_it_left_out(add, usage, poll):
    poll()
    running, unnamed = Life(7, [(MAY, NOON)]).running(0), ran(8, MAY, 1, GlobalJobId=None)
    retired = ran(9, MAY, 1, GlobalJobId='"old#9.0#1"', RequestMemory="2 GB")
    in_milliseconds = ran(10, MAY * 1000, 1)
    assert add(retired, running, unnamed, in_milliseconds).splitlines() == [
        "history: line 9: left out unreadable RequestMemory.",
        "history: jobs left out because they had not finished: 1.",
        "history: records left out because no date in them is a past Unix time in seconds: 1.",
        "history: records left out because only a GlobalJobId shows whether they are new: 1.",
        "history: counted jobs of schedds that the pool does not list: old.",
        "history: 1 finished job",
    ]
    assert usage("jobs") == {"ann": 1}


def test_a_live_pool_takes_files_only_when_it_is_named(fake, tmp_path):
    (path := tmp_path / "history").write_text(TEXTS["raw"])
    with pytest.raises(CommandError, match=r"is a live pool.* --pool test"):
        call_command("import_ads", path)


def test_real_epoch_records_count_as_they_do_in_a_dump(add, clock):
    clock.time, text = 1_800_000_000, EPOCHS.read_text()
    add(text)
    call_command("import_ads", EPOCHS, pool="dump", stdout=StringIO())
    starts, ends = (
        sum(map(int, re.findall(rf"^{name} = (\d+)", text, re.MULTILINE)))
        for name in ("JobCurrentStartDate", "EpochWriteDate")
    )
    unrecorded = 89  # its shadow was killed, and the next record has its length
    for pool in Pool.objects.all():
        totals = Total.objects.filter(pool=pool, layer=0)
        assert sum(total.core_seconds for total in totals) == ends - starts + unrecorded


@pytest.mark.parametrize("page", ["/upload/", "/usage/history/?pool=test"])
def test_an_upload_is_read_in_the_background_and_then_deleted(add, usage, operator, settings, page):
    files = [
        SimpleUploadedFile("history.1.gz", gzip.compress(TEXTS["raw"].encode())),
        SimpleUploadedFile("notes.txt", b"Nothing here."),
    ]
    shown = operator.post(page, {"name": "test", "files": files}, follow=True).text
    assert "40 finished jobs" in shown
    assert "no ClassAds found" in shown
    assert usage("jobs") == {"ann": 40}
    assert not list(Path(settings.PORTAL_DATA_DIR, "uploads").iterdir())


def test_an_upload_whose_task_died_says_so_and_is_cleared_away(
    fake, operator, api, clock, settings, monkeypatch
):
    monkeypatch.setattr(uploads, "read", lambda ids: None)
    body = {"pool": "test", "files": SimpleUploadedFile("history", b"secret")}
    assert operator.post("/api/v1/usage/imports/", body).json()[0]["state"] == "pending"
    Import.objects.update(heard_at=clock.now() - timedelta(hours=1))
    assert "add the file again" in api("usage/imports")["results"][0]["error"]
    kept = Path(settings.PORTAL_DATA_DIR, "uploads")
    uploads.expire(clock.now())
    assert list(kept.iterdir())
    uploads.expire(clock.now() + timedelta(days=1))
    assert not list(kept.iterdir())


def test_gaps_outlive_the_jobs_until_files_fill_them(fake, poll, add, api, clock):
    def gaps():
        found = api("usage", span="this-year")["gaps"]
        return [(gap["starts_at"][5:16], gap["ends_at"][5:16]) for gap in found]

    jobs = [ran(n, NOON + (n - 1) * HOUR, 1) for n in range(30)]
    fake.a.history[:] = jobs[:1]
    poll(at=NOON)
    fake.a.history[:], fake.a.scan_limit = jobs[::-1], 2
    poll(at=NOON + 30 * HOUR)
    assert gaps() == [("06-10T12:00", "06-11T16:00")]
    fake.pool.schedds.all().delete()
    add(*jobs[:10])
    add(*jobs[20:])
    assert gaps() == [("06-10T21:00", "06-11T08:00")]
    add(*jobs[10:20])
    assert gaps() == []
    add(*ADS)
    assert gaps() == [("05-13T05:00", "06-10T12:00")]
    assert api("usage")["known_from"] == "2026-05-11T14:00:00Z"


def test_a_schedd_that_keeps_no_history_is_a_gap(fake, poll, api):
    fake.a.no_history = True
    poll(at=NOON)
    poll(at=NOON + HOUR)
    [gap] = api("usage")["gaps"]
    assert (gap["starts_at"], gap["ends_at"]) == ("2026-06-10T12:00:00Z", "2026-06-10T13:00:00Z")
    fake.a.no_history = False
    poll(at=NOON + 2 * HOUR)
    poll(at=NOON + 3 * HOUR)
    assert api("usage")["gaps"] == [gap | {"ends_at": "2026-06-10T14:00:00Z"}]


def test_deleting_a_pool_deletes_its_usage(add):
    add(ran(1, MAY, 1, RoutedToJobId='"2.0"'))
    assert Entry.objects.exists()
    Pool.objects.get().delete()
    assert not any(model.objects.exists() for model in (Entry, Total, Name, Import))
