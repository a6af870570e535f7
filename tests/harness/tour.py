"""Opens one page of each kind in a running portal, and checks it at two widths in both themes.

    python -m tests.harness.tour http://127.0.0.1:8000 --password PASSWORD --screenshots DIRECTORY

It finds the pages by following links, as a user would. It saves no form and confirms no action.
"""

import argparse
import os
import re
import sys
from collections import defaultdict, deque
from datetime import timedelta
from functools import cache
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import django
from django.template.loader import render_to_string
from django.urls import Resolver404, resolve

from tests.harness.browser import follow, signed_in_page
from tests.portal import rights

AXE = (files("axe_playwright_python") / "axe.min.js").read_text()
CHECKS = Path(__file__).with_name("tour.js").read_text()
SIZES = {"desk": {"width": 1280, "height": 720}, "phone": {"width": 375, "height": 700}}

# Downloads, parts of pages, and the API's reference, which is Swagger UI.
NOT_PAGES = re.compile(r"/api/|/metrics|\.py$|/commands/|/export/|/jsi18n/|/names/|/parts/|/r/")
# The admin builds these alike for every model, so one stands for all.
ALIKE = re.compile(r"admin:.*?_(simple_history|history|delete)")
# The sample pool has none of these, or shows them without their forms.
NEED_A_LIVE_POOL = ("/start/", "/usage/history/")
FIRST_ROW = "tbody a"
# Pages that no link leads to: where to start, and the label of each thing to click or fill in.
BEHIND_A_FORM = {
    "whole-ad": ("/jobs/", FIRST_ROW, "Show the whole ad"),
    "why-idle": ("/jobs/?status=idle", FIRST_ROW, "Why is it idle?"),
    "is-deployed": ("/coverage/deployed/", {"Attribute": "Owner"}, "Ask"),
    "action": ("/jobs/?status=held", "Act on all…", "Release", {"Reason": "A look"}, "Preview"),
}
# Pages that only a failure leads to: each one's template, and what that needs.
ERROR_PAGES = {
    "403": {"csrf_token": "any"},
    "403_csrf": {},
    "404": {},
    "500": {},
    "portal/locked_out": {"cooloff_timedelta": timedelta(minutes=15)},
    "portal/too_large": {"message": "The files come to more than 256 MB."},
}


@cache
def kind_of(url):
    """What pages that are built alike have in common, or None for what is not a page."""
    parts = urlsplit(url)
    if NOT_PAGES.search(parts.path) or "format=" in parts.query:
        return None
    try:
        match = resolve(parts.path)
    except Resolver404:
        return None
    if alike := ALIKE.fullmatch(match.view_name):
        return f"admin-{alike[1]}"
    name = re.sub(r"_(add|change)$", "-form", match.view_name).replace(":", "-")
    variant = match.kwargs.get("kind") or ("constraint=" in parts.query and "result")
    return f"{name}-{variant}" if variant else name


def listed_pages(**ids):
    """Those in the table of rights, which has every URL. An id that is not given is 1."""
    urls = (right.url for right in rights.PAGES if right.method == "GET")
    keys = defaultdict(lambda: 1, ids)
    return [url.format_map(keys).removesuffix("?pool=test") for url in urls]


def answer_with(html):
    return lambda route: route.fulfill(body=html, content_type="text/html")


class Tour:
    def __init__(self, page, screenshots=None, only="", checking=True):
        self.page, self.screenshots, self.only, self.checking = page, screenshots, only, checking
        self.visited, self.faults, self.missed = set(), [], []

    def run(self, start="/"):
        self.follow_links(start)
        for kind, (url, *steps) in BEHIND_A_FORM.items():
            self.page.goto(url)
            if all(map(self.take, steps)):
                self.visited.add(kind_of(self.page.url))
                self.look(kind)
            else:
                self.missed.append(kind)
        for url in listed_pages():
            if self.is_new(url) and self.page.request.get(url).ok:
                self.follow_links(url)
        self.missed += filter(self.is_new, listed_pages())
        self.look_at_error_pages()
        return self

    def look_at_error_pages(self):
        for template, context in ERROR_PAGES.items():
            html = render_to_string(f"{template}.html", context)
            kind = f"error-{Path(template).name}"
            with self.page.route(f"**/{kind}", answer_with(html)):
                self.page.goto(f"/{kind}")
                self.look(kind)

    def is_new(self, url):
        return kind_of(url) is not None and kind_of(url) not in self.visited

    def follow_links(self, start):
        """A filled form shows more than an empty one, so the empty ones come last."""
        waiting, empty_forms = deque([start]), deque()
        while waiting or empty_forms:
            if not self.is_new(url := (waiting or empty_forms).popleft()):
                continue
            for link in self.visit(url):
                (empty_forms if "/add/" in link else waiting).append(link)

    def visit(self, url):
        """Returns the page's links."""
        self.visited.add(kind_of(url))
        if not self.page.goto(url).ok:
            self.faults.append(f"{url}: it does not open")
            return []
        links = self.page.evaluate(f"{CHECKS}; ownLinks()")
        self.look(kind_of(url))
        return links

    def take(self, step):
        """False if the page does not offer it."""
        main = self.page.locator("main")
        if isinstance(step, dict):
            [(label, text)] = step.items()
            if found := main.get_by_label(label).count():
                main.get_by_label(label).fill(text)
            return found
        target = main.locator(step) if step == FIRST_ROW else main.get_by_text(step, exact=True)
        if found := target.count():
            follow(target.first)
        return found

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
        print(*tour.faults, *(f"{page}: not in this portal" for page in tour.missed), sep="\n")
        print(f"{len(tour.visited)} kinds of page, {len(tour.faults)} faults")
    sys.exit(bool(tour.faults))


if __name__ == "__main__":
    main()
