"""A right guess at a secret gets the same answer as a wrong one."""

import pytest

from portal import cycle
from queries.models import AttributeNames, Result
from tests.queries.conftest import start

SECRET = "hunter2"
HOLDERS = {
    "Environment": f'"KEY={SECRET}"',
    "Copy": "Environment",
    "Indirect": "toLower(MY.Copy)",
    "Evaluated": 'eval(strcat("Env", "ironment"))',
    "Built": 'MY[strcat("Env", "ironment")]',
    "Disguised": '{MY}[0][strcat("Env", "ironment")]',
    "Arguments": f'"--password {SECRET}"',
    "Part": "substr(Arguments, 11)",
    "Nested": f'[Password = "{SECRET}"]',
    "Listed": f'{{"a", "token={SECRET}"}}',
    "Chosen": f'ifThenElse(true, "token={SECRET}", "")',
    "LikeCode": f'"/Expr(token={SECRET} )/"',
    "Undecodable": f'"\\377 token={SECRET}"',
}
READABLE = [name for name in HOLDERS if name != "Environment"]
PROBES = [
    *(f"string({name})" for name in READABLE),
    *(f"unparse({name})" for name in READABLE),
    'Nested[strcat("Pass", "word")]',
    "Listed[1]",
    "[x = Copy].x",
    "join(evalInEachContext(Arguments, {[a = 1]}))",
]


@pytest.fixture
def holders(fake):
    fake.a.submit(**HOLDERS)
    fake.a.finish(fake.a.submit(**HOLDERS))
    claim = f'"<127.0.0.1:1>#1#2#{SECRET}"'
    fake.add_slot("slot1@node", **HOLDERS, ClaimId=claim, Pasted=claim, Alias="ClaimId")
    cycle.poll_collector(fake.pool)


@pytest.mark.parametrize("over", ["queue", "history", "slots"])
def test_no_constraint_tells_a_secret(holders, ask, over):
    def matches(guess):
        probes = [*PROBES, "Pasted", "Alias"]
        return {p: ask(f'regexp("{guess}", {p}) =?= true', over=over)["matches"] for p in probes}

    assert not any(matches(SECRET).values())
    assert ask('regexp("password", Arguments)', over=over)["matches"] == 1


@pytest.mark.parametrize("over", ["queue", "history", "slots"])
def test_no_row_group_or_name_holds_a_secret(holders, ask, viewer, over):
    names = [*READABLE, "Pasted", "Alias"]
    [row] = ask(over=over, attributes=names)["rows"]
    assert (row["Copy"], row["Arguments"]) == ("(hidden)", "--password (hidden)")
    assert ask(over=over, group_by=names)["matches"] == 1
    assert SECRET not in str(list(Result.objects.values()))
    assert not {"Environment", "ClaimId"} & set(AttributeNames.objects.get().names)
    for field in "attributes", "group_by":
        assert "may hold secrets" in start(viewer, over=over, **{field: ["Environment"]}).text


def test_a_job_whose_answer_is_withheld_is_counted_apart(holders, ask):
    result = ask("isUndefined(Indirect)")
    assert (result["matches"], result["undecided"], result["complete"]) == (0, 1, False)


@pytest.mark.parametrize("text", ['userHome("root")', """'"' ?: userHome("root") ?: '"'"""])
def test_an_ad_cannot_read_the_portals_host(fake, ask, text):
    fake.a.submit(Home=text)
    cycle.poll_collector(fake.pool)
    assert ask(attributes=["Home"])["rows"][0]["Home"] == "(hidden)"


def test_a_gpus_capability_can_be_asked_about_and_a_claims_cannot(fake, ask):
    gpus = {"AvailableGPUs": "{GPUs_a}", "GPUs_a": '[Id = "a"; Capability = 8.0]'}
    fake.add_slot("slot1@gpu", **gpus)
    fake.add_slot("slot1@old", Capability=f'"{SECRET}"', Claim=f'[Capability = "{SECRET}"]')
    cycle.poll_collector(fake.pool)
    for constraint in "GPUs_a.Capability > 7", "countMatches(Capability > 7, AvailableGPUs) > 0":
        [row] = ask(constraint, over="slots", attributes=list(gpus))["rows"]
        assert all("Capability = 8" in str(row[name]) for name in gpus)

    probes = "Capability", "MY.Capability", "Claim.Capability", "[x = Capability].x", "Claim"
    for probe in probes:
        right, wrong = (
            ask(f'regexp("{guess}", string({probe}))', over="slots") for guess in (SECRET, "other")
        )
        assert (right["matches"], right["undecided"]) == (0, wrong["undecided"])
    ask(over="slots", attributes=["Claim"])
    assert SECRET not in str(list(Result.objects.values_list("rows")))
