"""The pages in Chromium, on the sample pool that a first run with no HTCondor gets."""

import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.harness.browser import follow, search, signed_in_page
from tests.harness.portal import Portal
from tests.harness.processes import ROOT, wait_for

pytestmark = [pytest.mark.browser, pytest.mark.slow]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    portal = Portal(tmp_path_factory.mktemp("browser"))
    with portal.serving():
        wait_for(lambda: portal.api("schedds/?stale=false")["count"] == 4, "the first poll")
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


def test_an_operator_finds_a_held_job_and_its_ad(sample):
    with signed_in_page(sample) as page:
        expect(page.get_by_text("Sample pool.")).to_be_visible()
        follow(page.get_by_role("link", name="6h"))
        expect(page.locator(".chart .legendtext")).to_have_count(7)

        follow(page.get_by_role("row", name=re.compile("^Held")).first.get_by_role("link"))
        expect(page.get_by_label("Status")).to_have_text("Held")
        follow(page.get_by_role("link", name="Run time"))
        assert "status=held" in page.url
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        assert ",held," in download.value.path().read_text()

        follow(page.locator("tbody a").first)
        expect(page.get_by_text("Held (")).to_be_visible()
        page.get_by_role("button", name="Show the whole ad").click()
        page.get_by_label("Narrow").fill("holdreasonsub")
        expect(page.locator("#ad tr:visible")).to_have_count(1)

        page.keyboard.press("Tab")
        search(page, "node0007")
        expect(page.get_by_role("heading", level=1)).to_contain_text("node0007.")


def test_every_page_fits_a_phone_in_both_themes(sample):
    with signed_in_page(
        sample, viewport={"width": 375, "height": 700}, color_scheme="dark"
    ) as page:
        expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")
        page.get_by_label("Light or dark").click()
        page.get_by_label("Menu").click()
        expect(page.get_by_role("link", name="Workflows", exact=True)).to_be_in_viewport()
        urls = page.locator("#menu .nav-link:not([download])").evaluate_all(
            "links => links.map(a => a.href)"
        )
        assert len(urls) >= 10
        for url in urls:
            assert page.goto(url).ok
            page.wait_for_load_state("networkidle")
            assert page.evaluate("document.documentElement.scrollWidth") <= 375, url
        expect(page.locator("html")).to_have_attribute("data-bs-theme", "light")


def test_the_admin_keeps_to_the_content_security_policy(sample):
    with signed_in_page(sample) as page:
        assert "default-src 'self'" in page.goto("/admin/").headers["content-security-policy"]
        links = page.locator("#jazzy-sidebar a[href]").evaluate_all(
            "links => links.map(a => a.href)"
        )
        lists = [
            url
            for url in set(links)
            if re.search("/(pool|queue|policy|checklist|user|periodictask)/$", url)
        ]
        assert len(lists) == 6
        for url in sorted(lists):
            assert page.goto(url).ok
            forms = page.locator("#result_list a[href*='/change/'], a[href$='/add/']")
            if forms.count():
                assert page.goto(forms.last.evaluate("a => a.href")).ok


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
            follow(page.get_by_role("link", name="Overview"))
            follow(page.locator("#problems tr", has_text=kind).first.get_by_role("link"))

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
        page.go_back()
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
        see("2 of 5 complete, 1 missing, 1 with no such jobs, 1 unreachable.*last 24 h")
        assert "| `agent03.sample.example` | missing |" in copied("Copy Markdown")

        # Jobs are idle while cores are free.
        search(page, "GPUValidation")
        follow(page.get_by_role("button", name="Why are its jobs idle?"))
        see("can never match.*no slot passes TARGET.HasGPU")
