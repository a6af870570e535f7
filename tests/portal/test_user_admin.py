import re

import pytest
from django.contrib.auth.models import Group, Permission
from django.test import Client

from queues.models import SubmitTemplate
from tests.conftest import signed_in

PASSWORD = "a long password"
PAGES = ("/jobs/", "/admin/queues/queue/add/", "/admin/auth/user/")


def rights(client):
    return [client.get(page).status_code for page in PAGES]


def save(admin, user, **fields):
    form = {"username": user.username, "is_active": "on"} | fields
    return admin.post(f"/admin/auth/user/{user.pk}/change/", form)


@pytest.mark.parametrize(
    ("role", "expected"),
    [
        ("No role", [403, 403, 403]),
        ("Viewer", [200, 403, 403]),
        ("Operator", [200, 200, 403]),
        ("Administrator", [200, 200, 200]),
    ],
)
@pytest.mark.parametrize("was_superuser", [False, True])
def test_the_role_field_gives_the_role_and_shows_it(admin, role, expected, was_superuser):
    person = signed_in("person", "Operator", is_staff=True, is_superuser=was_superuser)
    assert save(admin, person.user, role=role).status_code == 302
    assert rights(person) == expected
    form = admin.get(f"/admin/auth/user/{person.user.pk}/change/").text
    assert f'<option value="{role}" selected>' in form
    assert f'">{role}</td>' in admin.get("/admin/auth/user/?q=person").text


def test_a_new_user_is_a_viewer_unless_another_role_is_chosen(admin):
    assert '<option value="Viewer" selected>' in admin.get("/admin/auth/user/add/").text
    form = {"username": "new", "role": "Operator", "usable_password": "true"}
    admin.post("/admin/auth/user/add/", form | {"password1": PASSWORD, "password2": PASSWORD})
    person = Client()
    person.post("/admin/login/", {"username": "new", "password": PASSWORD})
    assert rights(person) == [200, 200, 403]


@pytest.mark.parametrize(
    "change", [{"role": "Operator"}, {"role": "Administrator", "is_active": ""}]
)
def test_the_last_administrator_stays_one(admin, change):
    assert "only Administrator" in save(admin, admin.user, **change).text
    assert rights(admin) == [200, 200, 200]


@pytest.mark.parametrize("through", ["user_permissions", "groups"])
def test_the_template_permission_is_granted_beside_a_role(admin, viewer, through):
    permission = Permission.objects.get(codename="change_submittemplate")
    group = Group.objects.create(name="Template authors")
    group.permissions.add(permission)
    extra = {through: [group.pk if through == "groups" else permission.pk]}
    template = f"/admin/queues/submittemplate/{SubmitTemplate.objects.first().pk}/change/"
    save(admin, viewer.user, role="Viewer", **extra)
    assert 'name="_save"' in viewer.get(template).text
    assert rights(viewer) == [200, 403, 403]
    save(admin, viewer.user, role="No role", **extra)
    assert viewer.get(template).status_code == 403


def test_the_menu_offers_what_the_role_allows(db):
    def offered(client):
        return re.findall(r'href="/(admin|upload)/', client.get("/accounts/tokens/").text)

    assert offered(signed_in("staff", "Viewer", is_staff=True)) == []
    assert offered(signed_in("not staff", "Operator")) == ["admin", "upload"]


def test_an_upgrade_lets_staff_go_on_reading_and_starts_a_day_for_single_sign_on(portal):
    portal.run("migrate")
    portal.run("migrate", "portal", "0002")
    portal.python(
        "from django.db import connection\n"
        "for name, staff in ('staff', True), ('nobody', False), ('sso', False):\n"
        "    user = User.objects.create_user(name, is_staff=staff)\n"
        "user.groups.add(Group.objects.get(name='Operator'))\n"
        "connection.cursor().execute(\n"
        "  'INSERT INTO portal_identity (issuer, subject, user_id) VALUES (1, 2, %s)', [user.pk]\n"
        ")"
    )
    portal.run("migrate")
    statuses = portal.python(
        "from django.test import Client\n"
        "for user in User.objects.order_by('pk'):\n"
        "    client = Client(headers={'Host': 'localhost'})\n"
        "    client.force_login(user, 'django.contrib.auth.backends.ModelBackend')\n"
        "    print(user, *(client.get(url).status_code for url in ('/jobs/', '/upload/')))"
    )
    assert statuses.splitlines() == ["staff 200 403", "nobody 403 403", "sso 200 200"]
