import html
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.models import Job
from queries import running
from queries.models import Result, SavedQuery

RED = {"constraint": 'Team == "red"', "attributes": "Team, Note"}


@pytest.fixture(autouse=True)
def _jobs(fake):
    fake.a.submit(Team='"red"', Note='"=1+1 <script>"')
    fake.a.submit(Team='"a \\"b\\""')
    fake.a.submit()
    fake.poll()


def run(client, **terms):
    return client.post("/query/", terms, follow=True)


def url_of(page):
    return page.redirect_chain[-1][0]


def test_a_colleague_opens_the_same_result_and_later_runs_it_anew(viewer, colleague):
    url = url_of(run(viewer, **RED))
    page = colleague.get(url).text
    assert f'href="{Job.objects.get(cluster=1).get_absolute_url()}"' in page
    assert "=1+1 &lt;script&gt;" in page
    assert "condor_q -pool collector.example -global -allusers -constraint" in page
    assert colleague.get(url.replace("red", "blue")).context["runs_now"]
    Result.objects.update(asked_at=timezone.now() - timedelta(hours=2))
    assert "That result has expired" in colleague.get(url).text
    assert colleague.post(url + "&sort=-Team", RED).url.endswith("&sort=-Team")


def test_an_export_holds_no_formula(viewer):
    response = viewer.get(url_of(run(viewer, **RED)) + "&format=csv")
    assert b"".join(response).decode().splitlines() == [
        "schedd,job_id,Team,Note",
        "a.example,1.0,red,'=1+1 <script>",
    ]


def test_each_count_links_to_that_many_jobs(viewer):
    lines = run(viewer, constraint="false || true", group_by="Team").context["lines"]
    assert len(lines) == 3
    for line in lines:
        terms = viewer.get(line.url).context["form"].data.dict()
        assert run(viewer, **terms).context["result"].matches == line.key[0] == 1


def test_a_syntax_error_is_marked_in_place(viewer):
    for page in run(viewer, constraint="A < B = 1"), viewer.get("/query/?constraint=A+<+B+%3D+1"):
        assert page.status_code == 400
        assert "A &lt; B <mark>=</mark> 1" in page.text
    assert not Result.objects.exists()


def test_progress_shows_while_it_runs(fake, viewer, monkeypatch):
    monkeypatch.setattr(running, "PROGRESS_SECONDS", 0)
    monkeypatch.setattr("pools.condor.querying.operations.BATCH", 1)
    pages, queued = [], fake.a.queued

    def watched(jobs, attributes):
        for ad in queued(jobs, attributes):
            pages.append(viewer.get(Result.objects.get().get_absolute_url()).text)
            yield ad

    fake.a.queued = watched
    assert "every 1s" not in run(viewer).text
    assert all(f"{n} of 3" in pages[n] and "every 1s" in pages[n] for n in range(3))


def test_a_refusal_keeps_the_query_and_does_not_try_again(fake, viewer):
    for constraint in "AB":
        running.admit(fake.pool, {"constraint": constraint}, None)
    page = run(viewer, **RED)
    assert (page.status_code, "2 queries are running" in page.text) == (429, True)
    assert "Team, Note" in page.text
    assert "hx-post" not in page.text


def test_names_are_learnt_from_the_pool(viewer):
    def offered(text):
        page = viewer.get("/query/names/constraint/", {"constraint": text}).text
        return [html.unescape(option) for option in re.findall('value="(.*?)"', page)]

    assert offered("A < requestme") == ["A < RequestMemory"]
    assert offered("ifThen") == ["ifThenElse("]
    assert "Team" not in offered("Tea")
    run(viewer)
    assert "Team" in offered("Tea")


def test_a_saved_query_is_private_until_it_is_shared(viewer, colleague, admin):
    viewer.post("/query/saved/", {"name": "Reds", **RED})
    delete = f"/query/saved/{SavedQuery.objects.get().pk}/delete/"
    assert "Reds" in viewer.get("/query/").text
    assert "Reds" not in colleague.get("/query/").text
    assert colleague.post(delete).status_code == 404

    page = viewer.post("/query/saved/", {"name": "Reds", "shared": "on", **RED}, follow=True)
    assert "in place of your earlier query" in page.text
    [shared] = colleague.get("/api/v1/saved-queries/").json()["results"]
    assert colleague.get(shared["page_url"]).context["form"].terms == SavedQuery.objects.get().terms
    assert colleague.post(delete).status_code == 403
    assert colleague.delete(f"/api/v1/saved-queries/{shared['id']}/").status_code == 403

    for status in 201, 200:
        own = colleague.post("/api/v1/saved-queries/", {"name": "Reds"}, "application/json")
        assert own.status_code == status
    admin.post(delete)
    assert SavedQuery.objects.get().owner == colleague.user
