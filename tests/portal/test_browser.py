"""The pages in Chromium, on the sample pool that a first run with no HTCondor gets."""

import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.harness.browser import follow, search, signed_in_page
from tests.harness.portal import Portal
from tests.harness.processes import ROOT, wait_for
from tests.harness.tour import NEED_A_LIVE_POOL, SIZES, Tour

pytestmark = [pytest.mark.browser, pytest.mark.slow]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    portal = Portal(tmp_path_factory.mktemp("browser"))
    with portal.serving():
        wait_for(lambda: portal.api("schedds/?stale=false")["count"] == 5, "the first poll")
        wait_for(lambda: portal.api("problems/?kind=throttled-queue")["count"], "the first check")
        log = "decisions/?queue=sample-Fjord"
        wait_for(lambda: any(d["wanted"] is not None for d in portal.api(log)["results"]), "demand")
        yield portal


def test_a_link_runs_its_query_and_names_complete(sample):
    with signed_in_page(sample) as page:
        page.goto("/query/?over=slots&group_by=State")
        expect(page.get_by_role("cell", name="Claimed", exact=True)).to_be_visible()
        assert "result=" in page.url
        page.get_by_label("Constraint").press_sequentially("Cpus > 1 && totalslotc")
        offered = page.locator("#constraint-names option").first
        expect(offered).to_have_attribute("value", "Cpus > 1 && TotalSlotCpus")


def test_the_parts_of_a_home_page_arrive_or_say_that_they_did_not(sample):
    with signed_in_page(sample) as page:
        page.goto("/owners/home/?name=cmsprod&span=7d")
        expect(page.get_by_role("heading", name="Right-sizing")).to_be_visible()
        follow(page.get_by_role("navigation", name="Which jobs").get_by_text("Finished"))
        expect(page.get_by_role("heading", name="Its jobs in detail")).to_be_in_viewport()
        assert page.url.endswith("&jobs=finished#breakdowns")
        assert "/owners/home/?name=cmsprod&span=7d" in page.url

        other = page.context.browser.new_context(storage_state=page.context.storage_state())
        cut_off = other.new_page()
        cut_off.route("**/parts/breakdowns/*", lambda route: route.abort())
        cut_off.goto(page.url)
        expect(cut_off.locator("#breakdowns")).to_contain_text("could not be loaded")


def test_an_operator_finds_a_held_job_and_its_ad(sample):
    with signed_in_page(sample) as page:
        expect(page.get_by_text("Sample pool.")).to_be_visible()
        follow(page.get_by_role("link", name="6h"))
        expect(page.locator(".chart .legendtext")).to_have_count(7)

        follow(page.get_by_role("row", name=re.compile("^Held")).first.get_by_role("link"))
        expect(page.get_by_role("button", name="Status")).to_have_text("Held")
        follow(page.get_by_role("link", name="Run time"))
        assert "status=held" in page.url
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        assert ",held," in download.value.path().read_text()

        follow(page.locator("tbody a").first)
        expect(page.get_by_text("Held (")).to_be_visible()
        page.get_by_role("button", name="Show the whole ad").click()
        page.get_by_label("Find in the ad").fill("holdreasonsub")
        expect(page.locator("#ad tr:visible")).to_have_count(1)

        page.keyboard.press("Tab")
        search(page, "node0007")
        expect(page.get_by_role("heading", level=1)).to_contain_text("node0007.")


def test_every_page_fits_and_is_accessible_in_both_themes(sample):
    with signed_in_page(sample, reduced_motion="reduce") as page:
        tour = Tour(page).run()
    assert not tour.faults, "\n".join(tour.faults)
    # The tutorial's test has a live pool, and looks at the rest.
    assert [url for url in tour.missed if not url.startswith(NEED_A_LIVE_POOL)] == []
    assert {"admin-queues_queue-form", "admin-django_celery_beat_periodictask-form"} <= tour.visited
    assert "login" in tour.visited


def test_the_tour_finds_what_it_looks_for(sample):
    with signed_in_page(sample) as page:
        page.goto("/accounts/password/")
        page.locator("main").evaluate(
            """main => main.innerHTML = `
            <p style="color: #333">Lost in the dark</p>
            <div style="width: 500px">Wider than a phone</div>
            <div class="table-responsive"><table style="width: 2000px">
              <thead><tr><th hidden>Unseen</th><th>Seen</th></tr></thead>
              <tbody><tr><td class="wide"><button>Far</button></td></tr></tbody>
            </table></div>`"""
        )
        tour = Tour(page)
        tour.look("spoilt")
    for fault in (
        "color-contrast in the dark theme",
        "it scrolls sideways at 375 px",
        "scrolls sideways by",
        "Unseen is hidden",
        "Far is out of reach",
    ):
        assert fault in "\n".join(tour.faults)


def test_the_first_screen_says_whether_all_is_well_how_full_it_is_and_what_is_worst(sample):
    with signed_in_page(sample, viewport=SIZES["desk"]) as page:
        for part in (
            page.get_by_role("heading", name=re.compile("problems need attention")),
            page.locator(".tile", has_text=re.compile(r"Cores running jobs\s+\d+\s%")),
            page.locator("#problems tr", has_text="Critical").first,
            page.get_by_role("link", name="Settings"),
        ):
            expect(part).to_be_in_viewport(ratio=1)
        assert "default-src 'self'" in page.goto("/admin/").headers["content-security-policy"]


def tab_to(page, target):
    for _ in range(80):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"Tab does not reach {target}")


def enter(page):
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_the_keyboard_alone_filters_a_list_and_acknowledges_a_problem(sample):
    with signed_in_page(sample) as page:
        tab_to(page, page.get_by_role("link", name="Problems", exact=True))
        enter(page)
        page.keyboard.press("Tab")
        expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
        page.keyboard.press("Enter")
        page.keyboard.press("Tab")
        expect(page.locator("main :focus")).to_have_count(1)

        tab_to(page, page.get_by_label("Severity"))
        page.keyboard.press("ArrowDown")
        page.keyboard.press("ArrowDown")
        tab_to(page, page.get_by_label("Subject contains"))
        page.keyboard.type("node0003")
        enter(page)
        assert "severity=warning&subject=node0003" in (filtered := page.url)
        tab_to(page, page.locator("summary", has_text="Acknowledge"))
        page.keyboard.press("Enter")
        page.keyboard.press("Tab")
        page.keyboard.type("The site knows")
        enter(page)
        expect(page.get_by_text("The site knows")).to_be_visible()
        assert page.url == filtered.removesuffix("#main")

        page.goto("/jobs/")
        shown = page.locator(".filters > div:visible").count()
        tab_to(page, page.get_by_label("More", exact=True))
        page.keyboard.press("Space")
        expect(page.locator(f".filters > div:nth-of-type({shown}) :focus")).to_be_visible()


def test_after_back_and_reload_the_boxes_agree_with_the_rows(sample):
    with signed_in_page(sample, viewport=SIZES["desk"]) as page:

        def agree(state):
            expect(page.get_by_label("State")).to_have_value(state)
            assert set(page.locator("tbody .state").all_inner_texts()) == {state.capitalize()}

        page.goto("/slots/?state=claimed")
        with page.expect_navigation():
            page.get_by_label("State").select_option("unclaimed")
        page.reload()
        agree("unclaimed")
        page.go_back()
        agree("claimed")

        page.goto("/jobs/?status=held&owner=cms*&workflow=*&site=*&schedd=*")
        expect(page.get_by_role("link", name="Clear")).to_be_in_viewport(ratio=1)


def test_a_phone_reaches_the_menu_the_actions_and_the_reasons(sample):
    with signed_in_page(sample, viewport=SIZES["phone"], color_scheme="dark") as page:
        expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")
        page.get_by_label("Light or dark").click()
        expect(page.get_by_text("Acknowledge", exact=True).first).to_be_visible()
        page.get_by_label("Menu").click()
        follow(page.get_by_role("link", name="Throttling"))
        expect(page.locator("html")).to_have_attribute("data-bs-theme", "light")

        page.goto("/throttling/decisions/?queue=fjord")
        expect(page.get_by_text(re.compile(r"missed \d+ in 30 min")).first).to_be_visible()
        follow(page.get_by_role("link", name="sample-Fjord").first)
        page.get_by_text("Pause this CE").click()
        row = page.locator("tr", has_text="Pause this CE")
        assert row.get_by_role("link").first.bounding_box()["height"] < 30
        button = row.get_by_role("button", name="Pause").bounding_box()
        assert button["x"] + button["width"] <= SIZES["phone"]["width"]


def test_files_beyond_the_limit_are_refused_before_they_are_sent(sample, tmp_path):
    with (tmp_path / "history").open("wb") as file:
        file.truncate(257 * 2**20)
    with signed_in_page(sample) as page:
        page.goto("/upload/")
        page.get_by_label("Files").set_input_files(tmp_path / "history")
        assert "more than 256 MB" in page.get_by_label("Files").evaluate("e => e.validationMessage")


def test_the_api_recipes_work(sample):
    [script] = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    environment = os.environ | {"PORTAL": sample.url, "TOKEN": sample.token, "no_proxy": "*"}
    printed = subprocess.check_output(["bash", "-ec", script], env=environment, text=True)
    counts = re.findall(r'\{"count":(\d+),"next"', printed)
    assert len(counts) == script.count("\napi '")
    assert "0" not in counts


def test_the_api_docs_work_offline(sample):
    with signed_in_page(sample) as page:
        page.get_by_label("Account").click()
        follow(page.get_by_role("link", name="API reference"))
        expect(page.locator('[data-path="/api/v1/capacity/"]')).to_be_visible()


def test_the_six_pieces_of_an_operators_work_start_from_the_home_page(sample):
    with signed_in_page(
        sample,
        viewport={"width": 1440, "height": 900},
        permissions=["clipboard-read", "clipboard-write"],
    ) as page:

        def open_problem(kind):
            follow(page.get_by_role("link", name="Problems", exact=True).first)
            follow(page.locator("tbody tr", has_text=kind).first.get_by_role("link"))

        def copied(button):
            page.get_by_role("button", name=button).first.click()
            return page.evaluate("navigator.clipboard.readText()")

        def see(text):
            expect(page.get_by_text(re.compile(text)).first).to_be_visible()

        # What broke over the weekend?
        follow(page.get_by_role("link", name="72h"))
        see("Last 72 hours")
        open_problem("Spike of held jobs")
        page.get_by_text("Release commands").first.click()
        assert copied("Copy").startswith("condor_release -name agent")

        # A node is eating jobs.
        search(page, "node0003")
        see("This node is eating jobs")
        assert re.search(
            r"median 40\ss.*succeed elsewhere.*exit code 10034", copied("Copy the summary")
        )

        # A workflow wastes its cores.
        open_problem("Low efficiency")
        for heading in ("By site", "By step", "Remote reads", "Least efficient jobs"):
            see(heading)

        # A CE is down.
        open_problem("Throttled queue")
        see(r"Wanted \d+, would submit 0: ce1.fjord.* missed \d+ in 30 min, limit 10; clears about")
        follow(page.get_by_role("link", name="Edit the rules"))
        page.locator("[name=rules-0-limit]").fill("100")
        see("would be freed")
        follow(page.get_by_role("link", name="Go back without saving"))
        page.get_by_text("Pause this CE").click()
        page.locator("details[open]").get_by_label("Reason").fill("ticket 12")
        follow(page.locator("details[open]").get_by_role("button", name="Pause"))
        see("until .*: ticket 12")

        # Is an attribute on all agents yet?
        follow(page.get_by_role("link", name="Coverage", exact=True))
        follow(page.get_by_role("link", name="Is it deployed?"))
        page.get_by_label("Attribute").fill("cms_campaignname")
        follow(page.get_by_role("button", name="Ask"))
        follow(page.get_by_role("button", name="Only the last day's jobs"))
        see("2 of 6 complete, 1 missing, 2 with no such jobs, 1 unreachable.*last 24 h")
        assert "| `agent03.sample.example` | missing |" in copied("Copy Markdown")

        # Jobs are idle while cores are free.
        search(page, "GPUValidation")
        follow(page.get_by_role("button", name="Why are its jobs idle?"))
        see("can never match.*no slot passes TARGET.HasGPU")
