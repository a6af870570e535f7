"""Ad values as column values. Whatever has the wrong type or an absurd size is unknown."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache

from pools.condor import Value, Values, is_placeholder

LABEL_LENGTH = 255
_HOST_NAME = re.compile(r"\w[\w.:-]{0,254}", re.ASCII)
MAX_INT = 2**31 - 1


def number(value: Value, at_most: float = 1e15) -> float | None:
    if (type(value) is int or type(value) is float) and 0 <= value <= at_most:
        return value
    return None


def whole(value: Value, at_most: int = MAX_INT) -> int | None:
    """Rounded up, as HTCondor does with a request."""
    if (type(value) is int or type(value) is float) and 0 <= value <= at_most:
        return int(-(-value // 1))
    return None


def signed(value: Value) -> int | None:
    return value if type(value) is int and abs(value) <= MAX_INT else None


def text(value: Value, length: int = LABEL_LENGTH) -> str | None:
    return (value[:length] or None) if type(value) is str else None


def seconds(value: Value) -> int | None:
    """A Unix time. HTCondor writes 0 for "never"."""
    if (type(value) is int or type(value) is float) and 0 < value < 2**32:
        return int(value)
    return None


@lru_cache(maxsize=4096)
def moment(unix_time: int | None) -> datetime | None:
    return datetime.fromtimestamp(unix_time, UTC) if unix_time else None


def first_label(values: Values, names: Iterable[str]) -> str | None:
    for name in names:
        if name in values and (found := label(values[name])):
            return found
    return None


@lru_cache(maxsize=4096, typed=True)
def label(value: Value) -> str | None:
    """A name, unless it is a placeholder for one."""
    return (
        None if value is None or is_placeholder(str(value)) else str(value).strip()[:LABEL_LENGTH]
    )


def host(slot_name: Value) -> str | None:
    """`slot1_2@glidein_7@Node.example` is on `node.example`."""
    name = slot_name.rpartition("@")[2].lower() if type(slot_name) is str else ""
    return name if _HOST_NAME.fullmatch(name) else None


def host_in(text: str) -> str:
    """The host of a name as people paste it, such as `slot1@Node.example.:9618`."""
    host = text.strip().rpartition("@")[2].lower()
    return re.sub(r"^([^:]*):\d+$", r"\1", host).removesuffix(".")
