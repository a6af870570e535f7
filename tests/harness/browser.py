import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.harness.processes import MissingServiceError

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Playwright's routes could refuse other hosts too, but they turn the cache off.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


def follow(link):
    """A click alone returns before the next page has its styles and scripts."""
    link.click()
    link.page.wait_for_load_state()


def search(page, text):
    box = page.get_by_label("Search")
    box.fill(text)
    with page.expect_navigation():
        box.press("Enter")


@contextmanager
def signed_in_page(portal, username="admin", **options):
    """Fails on leaving if any page logged an error or asked another host for anything."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        raise MissingServiceError("No Chromium: run `sudo apt-get install chromium`")
    faults = []

    def note(request):
        if not request.url.removeprefix("blob:").startswith(portal.url):
            faults.append(f"a request to {request.url}")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE)
        page = browser.new_page(base_url=portal.url, **options)
        page.on("request", note)
        page.on("pageerror", lambda error: faults.append(f"{page.url}: {error}"))
        page.on("console", lambda m: m.type == "error" and faults.append(f"{page.url}: {m.text}"))
        page.goto("/")
        page.get_by_label("Username").fill(username)
        page.get_by_label("Password").fill(portal.password)
        follow(page.get_by_role("button", name="Sign in"))
        yield page
        browser.close()
    assert not faults, faults
