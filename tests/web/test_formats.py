import pytest

from web.export import cell
from web.templatetags import web


@pytest.mark.parametrize("format_", [web.count, web.percent, web.duration, web.size, web.clock])
def test_unknown_is_a_dash(format_):
    assert format_(None) == web.UNKNOWN


@pytest.mark.parametrize(
    ("fraction", "text"),
    [(0, "0"), (0.00001, "0.1"), (0.5, "50"), (0.99999, "99.9"), (1, "100"), (2.5, "250")],
)
def test_a_percentage_is_none_or_all_only_when_it_is(fraction, text):
    assert web.percent(fraction) == f"{text}\u00a0%"


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0, "0 s"),
        (60, "1 min"),
        (100, "1 min 40 s"),
        (610, "10 min"),
        (3660, "1 h 1 min"),
        (172800, "2 d"),
    ],
)
def test_durations(seconds, text):
    assert web.duration(seconds).replace("\u00a0", " ") == text


def test_only_text_that_looks_like_a_formula_is_quoted():
    assert [cell(v) for v in ("=1", "\t@x", "-x", -1, "a=1")] == ["'=1", "'\t@x", "'-x", -1, "a=1"]
