"""To the rules of checklists and queues, a right guess at a secret looks like a wrong one."""

import classad2
import htcondor2  # noqa: F401 (as in a child, for its ClassAd functions)
import orjson
import pytest

from pools.condor import Check, Constraint, Projection
from pools.condor.ads.ad import safe_ads
from pools.condor.ads.projector import Projector
from tests.fakes import ad_text
from tests.queries.test_secrets import HOLDERS, PROBES, SECRET

INDIRECT_PROBES = [
    'MY[strcat("Argu", "ments")]',
    '{MY}[0]["Arguments"]',
    '[ad = MY].ad["Arguments"]',
    'eval("Arguments")',
    "string(MY)",
    r"'Argu\155ents'",
    '/* " */ Arguments /* " */',
]


def read(projection, *jobs):
    ads = list(safe_ads(classad2.ClassAd(ad_text(**job)) for job in jobs))
    return ads, Projector(projection).read(ads)


@pytest.mark.parametrize("probe", [*PROBES, *INDIRECT_PROBES])
def test_no_constraint_or_expression_tells_a_secret(probe):
    guess = f'regexp("{SECRET}", {probe}) =?= true'
    jobs = [HOLDERS | {"Arguments": f'"--password {SECRET}{n}"'} for n in range(2)]
    _, readings = read(Projection(constraints=(Constraint("guess", guess),)), *jobs)
    assert [each.met for each in readings] == [(), ()]
    _, readings = read(Projection(expressions={"end": f"substr({probe}, 5)"}), *jobs)
    assert SECRET not in str(readings)


def test_a_checklists_condition_and_an_ads_own_expression_see_the_masked_value():
    checks = tuple(
        Check(("Part",), applies=f'regexp("{word}", Arguments)') for word in ("password", SECRET)
    )
    _, [reading] = read(Projection(checks=checks), HOLDERS)
    assert list(orjson.loads(reading.verdicts).values()) == [
        ["valid", "Part", "(hidden)"],
        ["n/a", "", ""],
    ]


def test_a_gpus_capability_is_no_secret():
    slot = {"Gpu": "[Capability = 8.0]", "Old": '[Capability = "8"]'}
    _, [reading] = read(Projection(expressions={n: f"{n}.Capability" for n in slot}), slot)
    assert orjson.loads(reading.results) == {"Gpu": 8.0, "Old": None}


def test_what_no_rule_refers_to_is_not_searched_for_secrets():
    job = HOLDERS | {"Memory": "2 * MY.Base", "Base": 4}
    [ad], [reading] = read(Projection(("Memory",), expressions={"x": "Base > 1"}), job)
    assert (reading.values, ad.masked) == ({"memory": 8}, ())
