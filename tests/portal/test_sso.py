import pytest
import requests
from django.contrib.auth.models import User
from django.test import Client

from portal import environment
from tests.harness.identity_provider import identity_provider, new_key


@pytest.fixture
def provider(db, settings, monkeypatch):
    with identity_provider() as provider:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("PORTAL_OIDC_ISSUER", provider.url)
        monkeypatch.setenv("PORTAL_OIDC_CLIENT_ID", "portal")
        monkeypatch.setenv("PORTAL_OIDC_CLIENT_SECRET", "secret")
        monkeypatch.setenv("PORTAL_OIDC_VIEWER_GROUPS", "/cms, /atlas")
        monkeypatch.setenv("PORTAL_OIDC_OPERATOR_GROUPS", "/cms/ops")
        settings.PORTAL_OIDC = environment.oidc()
        yield provider


def sign_in(provider, wanted="/jobs/", **claims):
    provider.claims = {"sub": "42", "preferred_username": "shifter", "groups": ["/atlas"]} | claims
    client = Client()
    away = client.get("/accounts/sso/", {"next": wanted}).url
    return client, client.get(requests.get(away, timeout=10).json()["back_to"])


def test_groups_set_the_role_at_every_sign_in(provider):
    client, response = sign_in(provider, groups=["/cms", "/cms/ops"])
    assert response.url == "/jobs/"
    assert client.get("/admin/queues/queue/add/").status_code == 200

    sign_in(provider, preferred_username="renamed")
    assert User.objects.get().groups.get().name == "Viewer"
    assert client.get("/api/v1/jobs/").status_code == 200
    assert client.get("/admin/").status_code == 302

    assert sign_in(provider, groups=[])[1].status_code == 403
    assert client.get("/api/v1/jobs/").status_code == 403


@pytest.mark.parametrize("groups", [None, [], ["/cms/other"], "/cms/ops/x", [""]])
def test_an_unknown_person_gets_no_account(provider, groups):
    _, response = sign_in(provider, groups=groups)
    assert (response.status_code, "in no group" in response.text) == (403, True)
    assert not User.objects.exists()


def test_a_local_account_of_the_same_name_is_not_taken_over(provider, admin):
    client, _ = sign_in(provider, preferred_username="admin")
    assert client.get("/api/v1/jobs/").wsgi_request.user.username == "admin-2"


@pytest.mark.parametrize(
    "claims", [{"aud": "another"}, {"iss": "http://127.0.0.1:1"}, {"exp": 1}, {"nonce": "old"}]
)
def test_a_token_meant_for_something_else_is_refused(provider, claims):
    assert sign_in(provider, **claims)[1].status_code == 403
    assert not User.objects.exists()


def test_a_forged_token_or_an_unasked_answer_is_refused(provider, client):
    provider.signing_key = new_key()
    assert sign_in(provider)[1].status_code == 403
    assert client.get("/accounts/sso/callback/?code=code&state=mine").status_code == 403


def test_it_leads_back_to_the_portal_only(provider):
    assert sign_in(provider, wanted="//elsewhere.example/")[1].url == "/"


def test_it_is_off_by_default(db, client):
    assert client.get("/accounts/sso/").status_code == 404
    assert "single sign-on" not in client.get("/accounts/login/").text
