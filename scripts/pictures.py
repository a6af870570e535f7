"""`make pictures`: takes the pictures in docs/pictures again.

The README's are of the sample pool. The tutorial's are taken while following it, on a real pool.
"""

import io
import shutil
import sys
import time

from PIL import Image

from tests.harness.browser import follow, signed_in_page
from tests.harness.portal import Portal
from tests.harness.processes import ROOT, open_directory
from tests.harness.tutorial import ClonedPortal, Reader

PICTURES = ROOT / "docs/pictures"
SCREEN = {"width": 1280, "height": 720}
MAX_HEIGHT, FEATURE_HEIGHT = 1000, 560
DRAWING_SECONDS = 2  # for charts, and for a preview that follows the form


def save(page, name, top=None, bottom=None, height=MAX_HEIGHT):
    """The screen; or else the page from one element down to another, without the menu."""
    page.wait_for_load_state("networkidle")
    page.mouse.move(0, 0)
    time.sleep(DRAWING_SECONDS)
    area = {}
    if top:
        page.evaluate("scrollTo({top: 0, behavior: 'instant'})")
        first, last = top.bounding_box(), (bottom or top).bounding_box()
        clip = first | {"height": min(last["y"] + last["height"] - first["y"], height)}
        area = {"full_page": True, "clip": clip}
    picture = Image.open(io.BytesIO(page.screenshot(**area))).convert("RGB")
    file = PICTURES / f"{name}.png"
    picture.quantize().save(file, optimize=True)
    print(f"{file.relative_to(ROOT)}: {file.stat().st_size // 1000} kB")


def of_the_sample(directory):
    portal = Portal(directory)
    portal.run("sample")
    portal.run("poll")
    with portal.serving("--web-only"), signed_in_page(portal, viewport=SCREEN) as page:
        save(page, "overview")
        panels = page.locator("section.panel")

        page.goto("/coverage/")
        save(page, "coverage", panels.first, height=FEATURE_HEIGHT)

        running = portal.api("jobs/?progress=running&sort=-run_seconds")["results"]
        half_done = min(running, key=lambda job: abs((job["progress"]["fraction"] or 0) - 0.5))
        page.goto(f"/jobs/{half_done['id']}/")
        progress = panels.filter(has=page.get_by_role("heading", name="Progress"))
        save(page, "progress", progress, height=FEATURE_HEIGHT)

        page.goto("/admin/throttling/policy/")
        follow(page.get_by_role("link", name="Sample policy"))
        page.locator("[name=rules-1-limit]").fill("1000")
        save(page, "policy", card(page, "#preview"), card(page, "#replay"), FEATURE_HEIGHT)


def of_the_tutorial(directory):
    def take_picture(page, name):
        if "/admin/" in page.url:
            save(page, name, card(page, "#rules-group"), card(page, "#replay"))
        else:
            save(page, name, page.locator("main"))

    with Reader(ClonedPortal(directory), take_picture, viewport=SCREEN) as reader:
        reader.follow_tutorial()


def card(page, part):
    return page.locator(".card", has=page.locator(part)).last


def main(names):
    sets = {"sample": of_the_sample, "tutorial": of_the_tutorial}
    if set(names) - sets.keys():
        sys.exit(f"Name any of {', '.join(sets)}, or nothing for both.")
    for name in names or sets:
        directory = open_directory("condor-pictures-")
        try:
            sets[name](directory)
        finally:
            shutil.rmtree(directory)


if __name__ == "__main__":
    main(sys.argv[1:])
