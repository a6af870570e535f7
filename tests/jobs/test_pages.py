import csv
import html
import re
import time

import pytest


@pytest.fixture
def busy(fake):
    now = int(time.time())
    for number in range(60):
        fake.a.submit(
            JobStatus=(1, 2, 5)[number % 3],
            RequestCpus=number % 4 or "undefined",
            Owner=f'"user{number % 2}"',
            JobBatchName='"alpha"' if number % 5 else None,
            RemoteHost='"slot1@node1.example"' if number % 3 == 1 else None,
        )
    for code in (0, 0, 1):
        fake.a.finish(fake.a.submit(), ExitCode=code, CompletionDate=now)
    fake.a.finish(fake.a.submit(), CompletionDate=now - 3 * 86400)
    fake.add_slot("slot1@node1.example", GLIDEIN_Site='"Campus"', State='"Claimed"')
    fake.add_slot("slot1@node2.example", GLIDEIN_Site='"Empty"')
    fake.poll()


def read_csv(response):
    return list(csv.DictReader(b"".join(response.streaming_content).decode().splitlines()))


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ({}, 64),
        ({"status": "held"}, 20),
        ({"queued": "false"}, 4),
        ({"queued": "False", "ended_within_hours": 24}, 3),
        ({"succeeded": "false"}, 1),
        ({"owner": "user1", "status": "running"}, 10),
        ({"workflow": "(none)", "queued": "true"}, 12),
        ({"site": "Campus"}, 20),
        ({"node": "NODE1.example"}, 20),
        ({"schedd": "b.example"}, 0),
        ({"job_id": "a.example#3.0#1000"}, 1),
    ],
)
def test_page_csv_and_api_agree(busy, api, viewer, query, count):
    found = api("jobs", **query)
    assert (found["count"], len(found["results"])) == (count, count)
    assert viewer.get("/jobs/", query).context["page"].paginator.count == count
    assert len(read_csv(viewer.get("/jobs/", query | {"format": "csv"}))) == count


@pytest.mark.parametrize("url", ["/", "/owners/", "/workflows/", "/sites/"])
def test_each_count_of_jobs_links_to_that_many_rows(busy, viewer, url):
    page = viewer.get(url).text
    links = {}
    for address, count in re.findall(r'<a href="(/jobs/[^"]*)">(\d+)</a>', page):
        links[html.unescape(address)] = int(count)  # a row's cores come before its jobs
    assert len(links) >= 4
    for address, count in links.items():
        assert len(read_csv(viewer.get(address + "&format=csv"))) == count, address


@pytest.mark.parametrize(("sort", "first"), [("cores", 1), ("-cores", 3)])
def test_unknown_sorts_last_and_pages_do_not_overlap(busy, api, sort, first):
    pages = [api("jobs", sort=sort, page_size=20, page=page)["results"] for page in (1, 2, 3, 4)]
    jobs = [job for page in pages for job in page]
    assert (jobs[0]["cores"], jobs[-1]["cores"]) == (first, None)
    assert [job["cores"] for job in jobs[:49]] == sorted(
        (j["cores"] for j in jobs[:49]), reverse=first > 1
    )
    assert len({job["id"] for job in jobs}) == 64
    assert api("jobs", sort=sort, page_size=5, page=12)["results"] == jobs[55:60]  # all unknown


@pytest.mark.parametrize(
    "query",
    [{"status": "runing"}, {"queued": "maybe"}, {"sort": "slot"}, {"job_id": "x"}, {"owner": "\0"}],
)
def test_a_bad_filter_is_refused_not_ignored(busy, viewer, query):
    assert viewer.get("/jobs/", query).status_code == 400
    response = viewer.get("/api/v1/jobs/", query)
    assert (response.status_code, list(response.json())) == (400, list(query))


def test_a_site_without_jobs_is_listed(busy, api):
    sites = {row["name"]: row for row in api("sites")["results"]}
    assert (sites["Empty"]["offered_cores"], sites["Empty"]["running_jobs"]) == (1, 0)
    assert (sites["Campus"]["used_cores"], sites["Campus"]["running_cores"]) == (1, 30)


def test_jobs_of_unknown_size_have_unknown_cores(fake, api):
    fake.a.submit(RequestCpus="undefined")
    fake.poll()
    [owner] = api("owners")["results"]
    assert (owner["idle_cores"], owner["running_cores"]) == (None, 0)


def test_users_text_stays_text(fake, viewer):
    fake.a.submit(
        JobStatus=5,
        Owner='"=1+1"',
        HoldReason='"<script>alert(1)</script> a|b"',
        JobBatchName='"<img src=x>"',
        LastRemoteHost='"s@<b>\\nx"',
    )
    fake.poll()
    [row] = read_csv(viewer.get("/jobs/?format=csv"))
    assert (row["owner"], row["hold_reason"]) == ("'=1+1", "<script>alert(1)</script> a|b")
    assert read_csv(viewer.get("/owners/?format=csv"))[0]["name"] == "'=1+1"
    question = viewer.post(f"/jobs/{row['id']}/").url
    for url in ("/jobs/", f"/jobs/{row['id']}/", "/workflows/", question):
        page = viewer.get(url).text
        assert "&lt;img src=x&gt;" in page
        assert not re.search("<script>alert|<img src=x|<b>", page)


@pytest.mark.parametrize(
    ("query", "url"),
    [
        ("3.0", "/jobs/"),
        ("USER1", "/owners/home/?pool=test&name=user1"),
        ("alph", "/workflows/home/?pool=test&name=alpha"),
        ("empty", "/sites/home/?pool=test&name=Empty"),
        ("slot1_2@node1", "/machines/node1.example/"),
    ],
)
def test_search_goes_straight_to_a_single_hit(busy, viewer, query, url):
    assert viewer.get("/search/", {"q": query}).url.startswith(url)


def test_the_whole_ad_comes_on_request_without_secrets(fake, api, viewer, admin):
    fake.a.submit(Custom="1 + 1", ClaimId='"hunter2"')
    fake.poll()
    asked = viewer.post(f"/api/v1/jobs/{api('jobs')['results'][0]['id']}/ad/")
    answer = viewer.get(asked["Location"]).json()
    assert (asked.status_code, answer["state"]) == (202, "answered")
    assert dict(answer["answer"])["Custom"] == "1 + 1"
    assert "hunter2" not in str(answer)
    assert admin.get(asked["Location"]).status_code == 404


@pytest.mark.parametrize("url", ["/", "/jobs/", "/sites/", "/slots/", "/api/v1/jobs/"])
def test_pages_make_few_queries(busy, viewer, django_assert_max_num_queries, url):
    with django_assert_max_num_queries(40):
        assert viewer.get(url).status_code == 200
