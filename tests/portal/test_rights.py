"""Holds every URL and method to the table in `rights.py`, for each kind of visitor."""

import json
import re
from collections import defaultdict
from copy import deepcopy
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from django.apps import apps
from django.contrib import admin as django_admin
from django.contrib.admindocs.views import extract_views_from_urlpatterns
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, transaction
from django.test import Client
from django.urls import get_resolver, resolve

from tests.conftest import signed_in
from tests.harness.forms import Form
from tests.portal import rights
from tests.portal.objects import make_objects
from tests.portal.rights import ADMINISTRATOR, ANYONE, AS_SHOWN, OPERATOR, VIEWER, get, post

METHODS = {"GET", "POST", "PUT", "PATCH", "DELETE"}
WRITE = re.compile(r'(?:INSERT\b.*? INTO|UPDATE|DELETE FROM) "(?!django_session)(\w+)"')


def admin_rights(model, objects):
    view, add, change, delete = rights.ADMIN_MODELS[model]
    row = row_of(model, objects)
    url = f"{model}/{row.pk}/"
    yield from get(OPERATOR, url)  # only a redirect
    yield from get(view, f"{model}/", f"{url}change/")
    yield from get(change if hasattr(row, "history") else view, f"{url}history/")
    yield from get(add, f"{model}/add/") + post(add, f"{model}/add/", AS_SHOWN, writes=False)
    yield from post(change, f"{url}change/", AS_SHOWN)
    yield from get(delete, f"{url}delete/") + post(delete, f"{url}delete/", {"post": "yes"})
    if hasattr(row, "history"):
        url += f"history/{row.history.earliest().pk}/"
        yield from get(change, url) + post(change, url, AS_SHOWN, writes=False)


def row_of(model, objects):
    name = model.partition("/")[2]
    return objects.get(f"spare_{name}", objects[name])


def all_rights(objects):
    keys = {name: row.pk for name, row in objects.items()}
    models = [right for model in rights.ADMIN_MODELS for right in admin_rights(model, objects)]
    parts = {"": rights.PAGES, "/api/v1/": rights.API, "/admin/": rights.ADMIN_PAGES + models}
    for prefix, part in parts.items():
        for right in part:
            body = right.body
            if isinstance(body, dict):
                body = {k: v.format(**keys) if isinstance(v, str) else v for k, v in body.items()}
            yield replace(right, url=prefix + right.url.format(**keys), body=body)


def attempt(client, method, url, body=None):
    """The response and the tables that were written to. All of it is then undone."""
    statements, cookies, body = [], deepcopy(client.cookies), body or {}

    def note(execute, sql, parameters, many, context):
        result = execute(sql, parameters, many, context)
        if context["cursor"].rowcount or not sql.startswith(("UPDATE", "DELETE")):
            statements.append(sql)
        if sql.startswith("ROLLBACK TO "):  # as a preview does
            del statements[statements.index(sql.removeprefix("ROLLBACK TO ")) :]
        return result

    files = {k: SimpleUploadedFile("q", v) for k, v in body.items() if isinstance(v, bytes)}
    with transaction.atomic(), connection.execute_wrapper(note):
        if method == "POST" and (files or not url.startswith("/api/")):
            response = client.post(url, body | files)
        else:
            content = json.dumps(body) if body else ""
            response = client.generic(method, url, content, "application/json")
        transaction.set_rollback(True)
    client.cookies = cookies
    return response, {table for sql in statements for table in WRITE.findall(sql)}


def outcome(response):
    if response.status_code == 302 and "/login/?next=" in response.url:
        return "refused"
    if response.status_code in (401, 403):
        return "refused"
    return "admitted" if response.status_code < 400 else response.status_code


def body_of(right, admin):
    if right.body is not AS_SHOWN:
        return right.body
    page = admin.get(right.url)
    if page.status_code != 200:
        return {}
    if right.url.startswith("/api/"):
        return page.json()
    return Form(admin, right.url, page=page).values


def test_the_table_has_every_url_and_admin_action(fake, admin):
    def plain(route):
        return route.replace("^", "")

    urls = [right.url for right in all_rights(make_objects(fake))]
    listed = {plain(resolve(urlsplit(url).path).route) for url in [*urls, *rights.TESTED_ELSEWHERE]}
    routes = extract_views_from_urlpatterns(get_resolver().url_patterns)
    assert {plain(route) for _, route, *_ in routes} - listed == set()

    for model in rights.ADMIN_MODELS:
        page = admin.get(f"/admin/{model}/")
        model_admin = django_admin.site.get_model_admin(apps.get_model(*model.split("/")))
        actions = model_admin.get_actions(page.wsgi_request).keys() - {"delete_selected"}
        assert actions == rights.ADMIN_ACTIONS.get(model, {}).keys(), model


def listed_faults(role, client, table):
    for right in table:
        response, written = attempt(client, right.method, right.url, right.body)
        expected = "admitted" if role >= right.role else "refused"
        if outcome(response) != expected:
            yield f"{right.method} {right.url}: {outcome(response)}, not {expected}"
        elif written and (expected == "refused" or right.method == "GET"):
            yield f"{right.method} {right.url}: {expected}, and wrote to {written}"
        elif expected == "admitted" and right.writes and not written:
            yield f"{right.method} {right.url}: wrote nothing, so its body in the table is wrong"


def unlisted_faults(role, client, table):
    """Django's plain views take any other method for a GET, which must then do no more."""
    by_url = defaultdict(list)
    for right in table:
        by_url[resolve(urlsplit(right.url).path).route].append(right)
    for listed in by_url.values():
        url, may_look = listed[0].url, role >= min(right.role for right in listed)
        methods = {"GET", "POST"} if url.startswith("/admin/") else METHODS  # it knows no others
        for method in methods - {right.method for right in listed}:
            response, written = attempt(client, method, url)
            is_harmless = may_look and not url.startswith("/api/") and response.status_code < 500
            if written or not (is_harmless or outcome(response) in ("refused", 405)):
                yield f"{method} {url} is not in the table: {outcome(response)}, wrote {written}"


def action_faults(role, client, objects):
    """The admin answers an action that it does not offer with its list, so only writes tell."""
    for model, (*_, delete) in rights.ADMIN_MODELS.items():
        actions = {"delete_selected": delete} | rights.ADMIN_ACTIONS.get(model, {})
        for action in (action for action, needed in actions.items() if role < needed):
            body = {"action": action, "_selected_action": row_of(model, objects).pk, "post": "yes"}
            if written := attempt(client, "POST", f"/admin/{model}/", body)[1]:
                yield f"{action} on {model} wrote to {written}"


@pytest.mark.slow
def test_each_visitor_may_do_what_the_table_says_and_no_more(fake, admin, settings):
    settings.PORTAL_API_REQUESTS_PER_MINUTE = 10**6
    objects = make_objects(fake)
    table = [replace(right, body=body_of(right, admin)) for right in all_rights(objects)]
    visitors = [
        ("stranger", ANYONE, Client()),
        ("staff with no role", ANYONE, signed_in("nobody", is_staff=True)),
        ("Viewer who is staff", VIEWER, signed_in("viewer", "Viewer", is_staff=True)),
        ("Operator", OPERATOR, signed_in("operator", "Operator", is_staff=True)),
        ("Administrator", ADMINISTRATOR, admin),
    ]
    faults = []
    for name, role, client in visitors:
        objects["question"].asked_by = getattr(client, "user", admin.user)
        objects["question"].save()
        found = [
            *listed_faults(role, client, table),
            *unlisted_faults(role, client, table),
            *action_faults(role, client, objects),
        ]
        faults += [f"{name}: {fault}" for fault in found]
    assert not faults, "\n".join(faults)
