"""Who can turn actions on, and where their token goes."""

from django.contrib.auth.models import Permission

from actions.models import Access, PoolSwitch
from pools.condor import ActingPool
from pools.polling import readers
from tests.actions.conftest import turn_on
from tests.harness.forms import Form

TOKEN = "the.action.token"


def save(client, pool, **changes):
    address = f"/admin/pools/pool/{pool.pk}/change/"
    return client.post(address, Form(client, address).values | changes)


def test_a_superuser_turns_actions_on_with_a_token_of_their_own(fake, admin):
    assert "Actions are off" in Access.to(fake.pool).why_off
    assert "need a token" in save(admin, fake.pool, allow_actions="on").text
    assert "another token" in save(admin, fake.pool, action_token=fake.pool.token).text

    save(admin, fake.pool, allow_actions="on", action_token=TOKEN, switch_reason="For shifts")
    assert "another token" in save(admin, fake.pool, new_token=TOKEN).text
    save(admin, fake.pool, time_limit_seconds=30)

    access = Access.to(fake.pool)
    assert (access.why_off, access.token, access.pool.token) == ("", TOKEN, "a.b.c")
    assert list(PoolSwitch.objects.order_by("pk").values_list("change", "by", "reason")) == [
        ("Set the action token", "admin", "For shifts"),
        ("Turned actions on", "admin", "For shifts"),
    ]
    pages = "/api/v1/pools/", "/api/v1/configuration/", "/activity/"
    for path in (f"/admin/pools/pool/{fake.pool.pk}/change/", *pages):
        assert TOKEN not in admin.get(path).text


def test_nobody_else_can_even_if_they_may_edit_pools(fake, operator, admin):
    operator.user.user_permissions.set(Permission.objects.all())
    assert save(operator, fake.pool, allow_actions="on", action_token=TOKEN).status_code == 302
    for setting in ("allow_actions: true", f"action_token: {TOKEN}"):
        body = {"yaml": f"pools: {{test: {{{setting}}}}}"}
        assert admin.post("/api/v1/configuration/", body, "application/json").status_code == 400
    assert not Access.objects.exists()

    turn_on(fake.pool)
    save(operator, fake.pool, collector="elsewhere.example")
    assert "collector has changed" in Access.to(fake.pool).why_off
    save(admin, fake.pool, time_limit_seconds=30)  # without ticking the box again
    assert "Actions are off" in Access.to(fake.pool).why_off


def test_reading_and_acting_are_given_different_tokens(fake, monkeypatch):
    turn_on(fake.pool, TOKEN)
    origins = []
    monkeypatch.setattr(readers, "Reader", lambda origin, limit: origins.append(origin) or fake)
    fake.poll()
    assert {origin.token for origin in origins} == {"a.b.c"}
    assert TOKEN not in repr(ActingPool(TOKEN))
