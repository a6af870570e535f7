"""Does what docs/tutorial.md says, in a terminal and in Chromium. It reads these forms of words:

    a ```sh block             is run; after `make pool`, in the shell that this opens
    choose **Link**           clicks a link or a button
    **Field** to `value`      types or selects a value
    into **Field**            pastes what the last command printed
    “words”                   waits until the page has them
    ![…](pictures/tutorial-…) is where a picture is taken

Any other bold text is an error, so that the tutorial names no control that is not tried.
"""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from playwright.sync_api import TimeoutError as PlaywrightTimeout

from tests.harness.browser import follow, signed_in_page
from tests.harness.condor import release_directory
from tests.harness.portal import Portal
from tests.harness.processes import ROOT, hand_over, wait_for

TUTORIAL = ROOT / "docs/tutorial.md"
PATIENCE_SECONDS = 200
_FORMS = {
    "run": r"```sh\n(.*?)```",
    "choose": r"[Cc]hoose\s+\*\*([^*]+)\*\*",
    "set": r"\*\*([^*]+)\*\*\s+to\s+`([^`]+)`",
    "paste": r"into\s+\*\*([^*]+)\*\*",
    "expect": r"“([^”]+)”",
    "picture": r"\(pictures/(tutorial-[\w-]+)\.png\)",
    "unknown": r"\*\*([^*]+)\*\*",
}
_END = "the command ended with"


def instructions():
    """The name of each one's form, and its arguments."""
    pattern = "|".join(f"(?P<{name}>{form})" for name, form in _FORMS.items())
    for found in re.finditer(pattern, TUTORIAL.read_text(), re.DOTALL):
        parts = [part for part in found.groups() if part is not None][1:]
        yield found.lastgroup, parts if found["run"] else [" ".join(p.split()) for p in parts]


class Terminal(subprocess.Popen):
    def __init__(self, command, **options):
        super().__init__(shlex.split(command), text=True, process_group=0, **options)

    def send_signal(self, number):
        os.killpg(self.pid, number)  # as Ctrl-C does


class ClonedPortal(Portal):
    """Served by a command that is typed in a clone, whose packages are installed already."""

    def __init__(self, directory):
        super().__init__(directory)
        self.clone = directory / "clone"
        (self.clone / ".venv").mkdir(parents=True)
        for source, target in (ROOT, self.clone), (Path(sys.prefix), self.clone / ".venv"):
            for entry in source.iterdir():
                if entry.name not in (".venv", "installed"):
                    (target / entry.name).symlink_to(entry)
        (self.clone / ".venv/installed").touch()
        self.environment = {k: v for k, v in self.environment.items() if not k.startswith("MAKE")}
        self.environment |= {"PORT": str(self.port), "PYTHON": sys.executable}
        if (
            os.geteuid() == 0
        ):  # then the pool is another user's, who cannot enter the data directory
            (pilots := directory / "pilots").mkdir()
            hand_over(pilots)
            self.environment["PORTAL_PILOT_DIR"] = str(pilots)

    def type(self, command, **options):
        return Terminal(command, cwd=self.clone, env=self.environment, **options)

    def start(self, *arguments, **options):
        if arguments[0] == "serve":
            return self.type(arguments[-1], **options)
        return super().start(*arguments, **options)


class Reader(ExitStack):
    def __init__(self, portal, take_picture=lambda page, name: None, **browser_options):
        super().__init__()
        release_directory()  # raises if there is no HTCondor
        self.portal, self.take_picture, self.browser_options = portal, take_picture, browser_options
        self.page = self.shell = self.printed = None

    def follow_tutorial(self):
        for form, arguments in instructions():
            getattr(self, form)(*arguments)

    def run(self, command):
        if self.page is None:
            self.enter_context(self.portal.serving(command))
            self.page = self.enter_context(signed_in_page(self.portal, **self.browser_options))
            self.page.set_default_timeout(90_000)
        elif self.shell is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1}
            self.shell = self.enter_context(self.portal.type(command, **pipes))
            self._in_shell("true\n")
        elif command == "exit\n":
            self.shell.communicate(command)
            assert self.shell.returncode == 0
        else:
            self.printed = self._in_shell(command)

    def choose(self, name):
        named = re.compile(rf"^\W*{re.escape(name)}\W*$", re.IGNORECASE)
        links, buttons = (self.page.get_by_role(role, name=named) for role in ("link", "button"))
        follow(links.or_(buttons).last)

    def set(self, label, value):
        field = self._field(label)
        if field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(label=value, force=True)
        else:
            field.fill(value)

    def paste(self, label):
        self._field(label).fill(self.printed)

    def expect(self, words):
        def is_shown():
            with suppress(PlaywrightTimeout):
                self.page.get_by_text(words).locator("visible=true").first.wait_for(timeout=2000)
                return True
            if "/admin/" not in self.page.url:  # where a form would be lost
                self._poll_now()
                self.page.reload()
            return False

        try:
            wait_for(is_shown, f"“{words}”", PATIENCE_SECONDS)
        except TimeoutError as error:
            error.add_note(self.page.inner_text("body"))
            raise

    def picture(self, name):
        self.take_picture(self.page, name)

    def unknown(self, words):
        raise ValueError(f"The tutorial names **{words}** in words that are not understood here.")

    def _poll_now(self):
        """Where a reader waits for the schedule's next minute."""
        for pool in self.portal.api("pools/")["results"]:
            if pool["kind"] == "live":
                self.portal.run("poll", "--pool", pool["name"])

    def _field(self, label):
        """In a table of rules, the label is the heading of the field's column."""
        labelled = self.page.get_by_label(re.compile(rf"^\s*{label}\W*$"))
        return labelled.or_(self.page.locator(f"[name$='-0-{label.lower()}']")).first

    def _in_shell(self, command):
        self.shell.stdin.write(f'{command}echo "{_END} $?"\n')
        lines = []
        while not (line := self.shell.stdout.readline()).startswith(_END):
            assert line, f"The shell has ended, at {command}"
            lines.append(line)
        assert line.split()[-1] == "0", f"{command} failed: {lines}"
        return "".join(lines).strip()
