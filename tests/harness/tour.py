"""Opens one page of each kind in a running portal, and checks it at two widths in both themes.

    python -m tests.harness.tour http://127.0.0.1:8000 --password PASSWORD --screenshots DIRECTORY

It finds the pages by following links, and changes nothing in the portal.
"""

import argparse
import os
import re
import sys
from collections import deque
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import django
from django.urls import Resolver404, resolve

from tests.harness.browser import follow, signed_in_page
from tests.portal import rights

AXE = (files("axe_playwright_python") / "axe.min.js").read_text()
CHECKS = Path(__file__).with_name("tour.js").read_text()
SIZES = {"desk": {"width": 1280, "height": 720}, "phone": {"width": 375, "height": 700}}

# Downloads, and the API's reference, which is Swagger UI.
NOT_PAGES = re.compile(r"/api/|/metrics|\.py$|/commands/|/export/|/jsi18n/|/autocomplete/|/r/")
# The admin builds these alike for every model, so one stands for all.
ALIKE = re.compile(r"admin:.*?_(simple_history|history|delete)")
# Pages that no link leads to: the kind of page to start from, and the button to press there.
BEHIND_A_BUTTON = {"job": "Show the whole ad"}


def kind_of(url):
    """What pages that are built alike have in common, or None for what is not a page."""
    parts = urlsplit(url)
    if NOT_PAGES.search(parts.path) or "format=" in parts.query:
        return None
    try:
        name = resolve(parts.path).view_name
    except Resolver404:
        return None
    if alike := ALIKE.fullmatch(name):
        return f"admin-{alike[1]}"
    return re.sub(r"_(add|change)$", "-form", name).replace(":", "-")


def listed_pages():
    """The URLs in the table of rights that can be opened. Some have a name in braces."""
    return [right.url for right in rights.PAGES if right.method == "GET"]


class Tour:
    def __init__(self, page, screenshots=None, only="", checking=True):
        self.page, self.screenshots, self.only, self.checking = page, screenshots, only, checking
        self.visited, self.faults = {}, []

    def run(self, start="/"):
        waiting = deque([start])
        unlinked = deque(url for url in listed_pages() if not re.search(r"[{?]|/own/", url))
        while waiting or unlinked:
            url = (waiting or unlinked).popleft()
            if (kind := kind_of(url)) and kind not in self.visited:
                self.visited[kind] = url
                if not self.page.goto(url).ok:
                    self.faults.append(f"{url}: it does not open")
                    continue
                waiting += self.page.evaluate(f"{CHECKS}; ownLinks()")
                self.look(kind)
                if kind in BEHIND_A_BUTTON:
                    self.press(url, BEHIND_A_BUTTON[kind])
        return self

    def press(self, url, button):
        self.page.goto(url)
        follow(self.page.get_by_role("button", name=button))
        kind = kind_of(self.page.url)
        self.visited[kind] = self.page.url
        self.look(kind)

    def look(self, kind):
        if not re.search(self.only, kind):
            return
        page = self.page
        page.evaluate(f"{CHECKS}; settled()")
        found = []
        for size in "phone", "desk":
            page.set_viewport_size(SIZES[size])
            found += page.evaluate("desk => layoutFaults(desk)", size == "desk")
            for theme in ("light", "dark") if self.screenshots else ():
                page.evaluate("theme => useTheme(theme)", theme)
                page.screenshot(
                    path=self.screenshots / f"{kind}.{size}.{theme}.png", full_page=True
                )
        if self.checking:
            page.evaluate(AXE)
            found += page.evaluate("axeFaults()")
        self.faults += [f"{page.url}: {fault}" for fault in found]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("url")
    parser.add_argument("--password", required=True)
    parser.add_argument("--username", default="admin")
    parser.add_argument("--start", default="/", help="for example /?pool=NAME")
    parser.add_argument("--screenshots", type=Path, help="saves KIND.WIDTH.THEME.png there")
    parser.add_argument("--only", default="", help="a regular expression for the kinds to look at")
    parser.add_argument("--no-axe", action="store_true")
    options = parser.parse_args()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
    django.setup()
    portal = SimpleNamespace(url=options.url.rstrip("/"), password=options.password)
    with signed_in_page(portal, options.username, reduced_motion="reduce") as page:
        tour = Tour(page, options.screenshots, options.only, not options.no_axe).run(options.start)
        print(*tour.faults, f"{len(tour.visited)} pages, {len(tour.faults)} faults", sep="\n")
    sys.exit(bool(tour.faults))


if __name__ == "__main__":
    main()
