"""Hold reasons: in words, and masked so that like messages fall together."""

import re
import shlex
from functools import lru_cache

from pools.condor.redaction import MASK

PATTERN_LENGTH = 240
BY_REQUEST = (1, 15, 16)  # no fault
WORDS = {
    1: "held by a user",
    3: "the job's own hold policy",
    4: "bad credentials",
    5: "the job's policy was undefined",
    6: "the executable could not be started",
    7: "the output file could not be opened",
    8: "the input file could not be opened",
    9: "the output stream could not be opened",
    10: "the input stream could not be opened",
    11: "a protocol error in file transfer",
    12: "output transfer failed",
    13: "input transfer failed",
    14: "the initial directory is not accessible",
    15: "submitted on hold",
    16: "input is being spooled",
    19: "a job hook failed",
    20: "the deferral time was missed",
    21: "the machine's policy",
    22: "the user log could not be written",
    23: "the user's account is not accessible",
    26: "the schedd's hold policy",
    27: "the schedd's policy was undefined",
    32: "the input is too large",
    33: "the output is too large",
    34: "it went over its memory or disk",
    35: "a bad container image",
    36: "the checkpoint failed",
    45: "the container failed its test",
    46: "it ran for too long",
    47: "it executed for too long",
}
_VARYING = re.compile(
    r"""(?P<path>(?:\b\w+://|(?<![\w/])/)[^\s'",;()]+)
      | (?P<host>(?<![\w.@-])(?:[\w.-]+@[\w.@-]*\w | [\w-]+(?:\.[\w-]+){2,}))
      | (?P<n>\d+(?:\.\d+)*)""",
    re.VERBOSE,
)
# HTCondor's tools and its library disagree about backslashes in strings, so these have none.
_SPACE = "[[:space:]]"
_STANDS_FOR = {
    "\u2039path\u203a": "[^ ]+",
    "\u2039host\u203a": "[^ ]+",
    "\u2039n\u203a": "[0-9.]+",
    MASK: ".+",
    " ": _SPACE + "+",
}


def words(code: int | None) -> str:
    return WORDS.get(code or 0, "no stated cause" if not code else f"hold code {code}")


@lru_cache(maxsize=1024)
def pattern_of(reason: str) -> str:
    masked = _VARYING.sub(lambda found: f"\u2039{found.lastgroup}\u203a", " ".join(reason.split()))
    if len(masked) > PATTERN_LENGTH:
        return masked[:PATTERN_LENGTH].rpartition(" ")[0] + "…"
    return masked


def release_command(collector: str, schedd: str, code: int | None, pattern: str | None) -> str:
    """A shell line that releases one schedd's jobs of this group, and no others."""
    constraint = f"JobStatus == 5 && HoldReasonCode =?= {'undefined' if code is None else code}"
    if pattern:
        constraint += f' && regexp("{_as_regex(pattern)}", HoldReason)'
    pool = ["-pool", collector] if collector else []
    return shlex.join(["condor_release", *pool, "-name", schedd, "-constraint", constraint])


def _as_regex(pattern: str) -> str:
    def piece(found: re.Match[str]) -> str:
        text = found[0]
        if text in _STANDS_FOR:
            return _STANDS_FOR[text]
        return f"[{text}]" if text in ".*+?(){}|$" else "." if text.isascii() else ".{1,4}"

    special = "|".join(map(re.escape, _STANDS_FOR)) + r"|[^\w',:;=/<>@#%&!~-]|[^\x00-\x7f]"
    body = re.sub(special, piece, pattern.removesuffix("…"))
    return f"^{_SPACE}*{body}" + ("" if pattern.endswith("…") else f"{_SPACE}*$")
