"""The examples of docs/contributing.md, done as written in a copy of the project."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest
from markdown_it import MarkdownIt

from tests.harness.portal import Portal
from tests.harness.processes import ROOT

pytestmark = pytest.mark.slow


@dataclass
class Block:
    language: str
    text: str
    subject: str  # the file or the address that the prose named last


def blocks():
    subject = ""
    for token in MarkdownIt().parse((ROOT / "docs/contributing.md").read_text()):
        if token.type == "fence":
            yield Block(token.info, token.content, subject)
        for word in token.children or ():
            if word.type == "code_inline" and re.fullmatch(r"\S*/\S*", word.content):
                subject = word.content


def patch(file, diff):
    lines = diff.splitlines(keepends=True)
    before = "".join(line[1:] for line in lines if line[0] != "+")
    after = "".join(line[1:] for line in lines if line[0] != "-")
    text = file.read_text()
    assert text.count(f"\n{before}") == 1, f"{file.name} must have this once:\n{before}"
    file.write_text(text.replace(f"\n{before}", f"\n{after}"))


def follow(block, clone, portal):
    if block.language == "sh":
        # Each block gets a new shell, with the environment that the last one left.
        script = f"exec 3>&1 >&2\n{block.text}env -0 >&3"
        printed = subprocess.check_output(
            ["bash", "-ec", script], cwd=clone, env=portal.environment, text=True
        )
        portal.environment = dict(pair.split("=", 1) for pair in printed.split("\0") if pair)
    elif block.language == "diff":
        patch(clone / block.subject, block.text)
    elif block.language != "json":
        with (clone / block.subject).open("x") as file:
            file.write(block.text)


def test_the_worked_examples_give_what_the_page_says(tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "dist"))
    (clone / ".venv").symlink_to(sys.prefix)
    portal = Portal(tmp_path, (sys.executable, clone / "manage.py"), TMPDIR=str(tmp_path))
    for block in blocks():
        follow(block, clone, portal)

    promised = {b.subject: json.loads(b.text) for b in blocks() if b.language == "json"}
    assert len(promised) == 3
    with portal.serving("--web-only"):
        for address, fields in promised.items():
            [row] = json.loads(portal.fetch(address))["results"]
            assert {name: row[name] for name in fields} == fields
    page = portal.python(
        "from django.test import Client; client = Client(SERVER_NAME='localhost');"
        "client.force_login(User.objects.get(), 'django.contrib.auth.backends.ModelBackend');"
        "print(client.get('/exit-codes/').text)"
    )
    assert re.search(r'href="/jobs/\?[^"]*exit_code=3[^"]*">1<', page)
