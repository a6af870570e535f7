"""The manual's links lead somewhere, and it lists what the code has."""

import re
from functools import cache
from urllib.parse import urlsplit

import pytest
from django.core.management import get_commands, load_command_class
from django.core.management.base import BaseCommand
from markdown_it import MarkdownIt

from portal import api
from problems.models import Kind
from tests.harness.processes import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links(page):
    """The file and the anchor of each link or picture that is not on another site."""
    for word in (word for token in tokens(page) for word in token.children or ()):
        target = word.attrGet("href") or word.attrGet("src")
        if target and not (url := urlsplit(target)).scheme:
            yield (page.parent / url.path).resolve() if url.path else page, url.fragment


def anchors(page):
    """As GitHub makes them."""
    titles = [
        tokens(page)[at + 1].content
        for at, token in enumerate(tokens(page))
        if token.type == "heading_open"
    ]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def first_cells(page):
    return re.findall(r"^\| (`.*?`) \|", page.read_text(), re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(DOCS.rglob("*.md")) - {file for file, _ in links(ROOT / "README.md")} == set()


def options(command):
    parser = command.create_parser("condor-portal", "command")
    return set(re.findall(r"--[\w-]+", parser.format_usage()))


def test_the_manual_lists_exactly_the_commands_and_their_options():
    common = options(BaseCommand()) | {"--pool"}
    in_code = {
        name: options(load_command_class(app, name)) - common
        for name, app in get_commands().items()
        if app == "portal"
    }
    documented = {
        re.match(r"`(\w+)", cell)[1]: set(re.findall(r"--[\w-]+", cell)) - common
        for cell in first_cells(DOCS / "commands.md")
    }
    assert documented == in_code


def test_the_manual_lists_every_kind_of_problem():
    documented = re.findall(r"`([\w-]+)`", " ".join(first_cells(DOCS / "problems.md")))
    assert set(Kind.values) - set(documented) == set()


def test_the_manual_lists_every_part_of_the_api():
    documented = re.findall(r"`([\w-]+)/", " ".join(first_cells(DOCS / "api.md")))
    in_code = {re.match(r"\^?([\w-]*)", str(url.pattern))[1] for url in api.urlpatterns} - {""}
    assert in_code - set(documented) == set()
