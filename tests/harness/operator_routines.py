"""What people do with a portal, through its commands, admin and API alone.

This runs inside the portal's process, of the release or of today's code, so it imports neither.
"""

import re
from io import StringIO

from django import forms
from django.contrib.auth.models import Group, User
from django.core.management import call_command
from django.test import Client

PASSWORD = "a rather long password"
QUEUE = "Site/pilots"


class Visitor(Client):
    def __init__(self, token=None):
        headers = {"Host": "localhost"} | ({"Authorization": f"Token {token}"} if token else {})
        super().__init__(headers=headers)

    def sign_in(self, name):
        response = self.post("/accounts/login/", {"username": name, "password": PASSWORD})
        assert response.status_code == 302, f"{name} cannot sign in"
        return self

    def api(self, path, method="get", body=None):
        options = {} if body is None else {"data": body, "content_type": "application/json"}
        response = getattr(self, method)(f"/api/v1/{path}", **options)
        assert response.status_code < 300, (path, response.text)
        return response.json()

    def fill_in(self, url, **changes):
        """Saves an admin form as it is shown, with some changes."""
        page, data = self.get(url).context_data, {}
        shown = [page["adminform"].form]
        for inline in page["inline_admin_formsets"]:
            shown += [inline.formset.management_form, *inline.formset.forms]
        for field in (field for form in shown for field in form):
            value, name = field.value(), field.html_name
            if value and isinstance(field.field, forms.SplitDateTimeField):
                data[f"{name}_0"], data[f"{name}_1"] = field.field.widget.decompress(value)
            elif value is not None and value is not False:
                data[name] = value
        response = self.post(url, data | changes)
        assert response.status_code == 302, (url, response.context_data["errors"])
        return response

    def link(self, url, text):
        """Where the link with this text leads."""
        return re.search(rf'href="([^"]+)"[^>]*>{re.escape(text)}<', self.get(url).text)[1]


def command(*arguments):
    call_command(*arguments, stdout=(output := StringIO()), stderr=StringIO())
    return output.getvalue()


def set_up(collector, pool_token, schedd, template, dumps):
    """Returns each user's token."""
    command("poll", "--pool", "live", "--collector", collector)
    command("import_ads", *dumps, "--pool", "dumped")
    User.objects.create_superuser("admin", password=PASSWORD)  # as `serve` does
    admin = Visitor().sign_in("admin")
    for name, role in ("viewer", "Viewer"), ("operator", "Operator"):
        passwords = {"password1": PASSWORD, "password2": PASSWORD}
        added = admin.fill_in("/admin/auth/user/add/", username=name, **passwords)
        admin.fill_in(added.url, groups=[Group.objects.get(name=role).pk])
    tokens = {u: command("create_token", u).strip() for u in ("admin", "operator", "viewer")}

    admin.fill_in(admin.link("/admin/pools/pool/", "live"), new_token=pool_token)
    admin.fill_in("/admin/queues/submittemplate/add/", name="sleeper", text=template)
    tasks = "/admin/django_celery_beat/periodictask/"
    admin.fill_in(admin.link(tasks, "Expire old data"), name="Tidy up", enabled="")
    admin.fill_in("/admin/django_celery_beat/intervalschedule/1/change/", every=45)

    operator = Visitor(tokens["operator"])
    _edit_checklist(operator)
    _set_up_queue(operator, Visitor().sign_in("operator"), schedd)
    problem = operator.api("problems/?pool=dumped")["results"][0]
    operator.api(f"problems/{problem['id']}/acknowledge/", "post", {"hours": 8, "note": "Known"})
    command("poll")
    return tokens


def _edit_checklist(operator):
    checklist = operator.api("checklists/general/")
    checklist["title"] = "Our own"
    checklist["entries"][-1] = {"attribute": "Team", "allowed_values": "red", "implemented": True}
    operator.api("checklists/general/", "put", checklist)


def _set_up_queue(operator, in_the_admin, schedd):
    settings = {"name": QUEUE, "pool": "live", "schedd": schedd, "template": "sleeper"}
    settings |= {"demand": "keep-waiting", "max_workers": 9, "memory_mb": 100, "disk_mb": 10}
    queue = operator.api("queues/", "post", settings)["id"]
    ces = [operator.api("ces/", "post", {"name": f"{n}.example:9619"})["id"] for n in "ab"]
    for at, ce in enumerate(ces):
        link = {"links-TOTAL_FORMS": at + 1, f"links-{at}-ce": ce}
        in_the_admin.fill_in(f"/admin/queues/queue/{queue}/change/", max_workers=5 - at, **link)
    operator.api(f"ces/{ces[1]}/pause/", "post", {"hours": 24, "reason": "Downtime"})

    rule = {"counts": "both", "level": "workers"}
    policy = {"name": "Cap", "queues": [QUEUE], "rules": [rule | {"limit": 10}]}
    stored = operator.api("policies/", "post", policy)["id"]
    for limit in 20, 30:
        operator.api(f"policies/{stored}/", "put", policy | {"rules": [rule | {"limit": limit}]})
    operator.api(f"queues/{queue}/", "patch", {"max_workers": 2, "mode": "active"})


def poll_and_back_up(tokens, backup):
    command("poll")
    command("backup", backup)
    return look(tokens)


def upgrade_and_poll(tokens, backup=None):
    """What is there at once, and after a poll."""
    command(*(("restore", backup) if backup else ("migrate",)))
    viewer, by_workflow = Visitor(tokens["viewer"]), "usage/?pool=live&by=workflow"
    upgraded, usage = look(tokens), [viewer.api(by_workflow)]
    command("poll")
    usage.append(viewer.api(by_workflow))
    return {"upgraded": upgraded, "polled": look(tokens, pages=False), "usage": usage}


def look(tokens, pages=True):
    """The API's answers by path, and the text of pages by URL."""
    viewer = Visitor(tokens["viewer"])
    lists = "pools", "schedds", "jobs", "dumps", "queues", "ces", "workers", "decisions"
    lists += "policies", "policy-versions", "checklists", "problems", "resource-types"
    seen = {name: viewer.api(f"{name}/")["results"] for name in lists}
    seen["trend"] = viewer.api("pools/live/trend/?span=1h")["results"]  # single readings
    seen["submission"] = viewer.api("submission/")
    seen["coverage"] = viewer.api("coverage/Team/?pool=live&checklist=general&jobs=all")
    seen["may_edit"] = {
        name: Visitor(token).post("/api/v1/ces/", {}, "application/json").status_code != 403
        for name, token in tokens.items()
    }
    if pages:
        admin, queue = Visitor().sign_in("admin"), seen["queues"][0]["id"]
        urls = [
            f"/{page}?pool={p}" for p in ("live", "dumped") for page in ("", "jobs/", "problems/")
        ]
        urls += [f"/jobs/{job['id']}/" for job in seen["jobs"] if job["workflow"] == "reports"]
        urls += [f"/workers/{worker['id']}/" for worker in seen["workers"]]
        urls += [f"/queues/{queue}/", "/throttling/?pool=live", "/coverage/?pool=live"]
        urls += [f"/admin/queues/queue/{queue}/history/", "/admin/auth/user/"]
        urls += ["/admin/django_celery_beat/periodictask/"]
        responses = {url: admin.get(url) for url in urls}
        assert not {url: r.status_code for url, r in responses.items() if r.status_code != 200}
        seen["pages"] = {url: response.text for url, response in responses.items()}
    return seen
