"""The pages in Chromium, on the sample pool that a first run with no HTCondor gets."""

import pytest
from playwright.sync_api import expect

from tests.harness.browser import signed_in_page
from tests.harness.portal import Portal
from tests.harness.processes import wait_for

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    portal = Portal(tmp_path_factory.mktemp("browser"))
    with portal.serving():
        wait_for(lambda: portal.api("schedds/?stale=false")["count"] == 4, "the first poll")
        yield portal


def test_an_operator_finds_a_held_job_and_its_ad(sample):
    with signed_in_page(sample) as page:
        expect(page.get_by_text("Sample pool.")).to_be_visible()
        page.get_by_role("link", name="6h").click()
        expect(page.locator(".chart .legendtext")).to_have_count(6)

        page.get_by_role("row", name="Held").first.get_by_role("link").click()
        expect(page.get_by_label("Status")).to_have_value("held")
        page.get_by_role("link", name="Run time").click()
        assert "status=held" in page.url
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        assert ",held," in download.value.path().read_text()

        page.locator("tbody a").first.click()
        expect(page.get_by_text("Held (code")).to_be_visible()
        page.get_by_role("button", name="Show the whole ad").click()
        page.get_by_label("Narrow").fill("holdreasonsub")
        expect(page.locator("#ad tr:visible")).to_have_count(1)

        page.keyboard.press("Tab")
        page.get_by_label("Search").fill("node0007")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_contain_text("node0007.")


def test_every_page_fits_a_phone_in_both_themes(sample):
    with signed_in_page(
        sample, viewport={"width": 375, "height": 700}, color_scheme="dark"
    ) as page:
        expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")
        page.get_by_label("Light or dark").click()
        page.get_by_label("Menu").click()
        expect(page.get_by_role("link", name="Workflows", exact=True)).to_be_in_viewport()
        urls = page.locator("#menu .nav-link").evaluate_all("links => links.map(a => a.href)")
        assert len(urls) >= 10
        for url in urls:
            assert page.goto(url).ok
            page.wait_for_load_state("networkidle")
            assert page.evaluate("document.documentElement.scrollWidth") <= 375, url
        expect(page.locator("html")).to_have_attribute("data-bs-theme", "light")


def test_the_api_docs_work_offline(sample):
    with signed_in_page(sample) as page:
        page.get_by_role("link", name="API").click()
        expect(page.locator('[data-path="/api/v1/jobs/"]')).to_be_visible()
