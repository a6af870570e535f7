"""Who may do what, URL by URL. `test_rights.py` fails for a URL that is missing here.

To add a page or an API call, add a line to `PAGES` or `API`. To add a model to the admin, add a
line to `ADMIN_MODELS`. A name in braces is the key of an object that `objects.py` makes.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any


class Role(IntEnum):
    """Each may do all that those before it may."""

    ANYONE, VIEWER, OPERATOR, ADMINISTRATOR, NOBODY = range(5)


ANYONE, VIEWER, OPERATOR, ADMINISTRATOR, NOBODY = Role

AS_SHOWN = object()  # a body: the form or the object that a GET of the URL gives


@dataclass(frozen=True)
class Right:
    role: Role
    method: str
    url: str
    body: Any = None
    writes: bool = False  # if so, it must, or its refusal would prove nothing


def get(role, *urls):
    return [Right(role, "GET", url) for url in urls]


def post(role, url, body=None, writes=True):
    return [Right(role, "POST", url, body, writes)]


def editable(role, url, new, one, patch=True):
    """A list of the API, and one of its objects."""
    return [
        *get(VIEWER, url, url + one),
        *post(role, url, new),
        Right(role, "PUT", url + one, AS_SHOWN),
        *([Right(role, "PATCH", url + one, {"name": "renamed"}, True)] if patch else []),
        Right(role, "DELETE", url + one, writes=True),
    ]


PASSWORD = "another long password"
NEW_PASSWORD = {
    "old_password": "a long password",
    "new_password1": PASSWORD,
    "new_password2": PASSWORD,
}
SET_PASSWORD = {"password1": PASSWORD, "password2": PASSWORD}
PAUSE = {"hours": 1, "reason": "Downtime"}
HOLD = {"action": "hold", "reason": "Why", "filters": {"queued": True}}
SIGN_IN = {"username": "other", "password": "a long password"}
TABLE = "| Name | Implemented already? |\n|---|---|\n| Added | yes |"
POLICY = {"name": "new", "rules": [{"counts": "both", "level": "cores", "limit": 5}]}
DOWNTIME = {"name": "new", "queue": "busy", "starts_at": "2030-01-01", "ends_at": "2030-01-02"}
TEMPLATE = {"name": "new", "text": "executable = pilot.sh\nqueue 1\n"}
FIRST_QUEUE = {"name": "new", "schedd": "a.example", "cores": 1, "memory_mb": 1000}
DUMP = b'ClusterId = 1\nProcId = 0\nJobStatus = 1\nGlobalJobId = "s#1.0#1"\n'

# These need a provider. test_sso.py has one.
TESTED_ELSEWHERE = ("/accounts/sso/", "/accounts/sso/callback/")

PAGES = [
    *get(ANYONE, "/accounts/login/", "/admin/login/"),
    *post(ANYONE, "/accounts/login/", SIGN_IN),
    *post(ANYONE, "/admin/login/", SIGN_IN),
    *post(ANYONE, "/accounts/logout/", writes=False),
    *get(VIEWER, "/accounts/password/", "/accounts/tokens/"),
    *post(VIEWER, "/accounts/password/", NEW_PASSWORD),
    *post(VIEWER, "/accounts/tokens/", {"name": "script", "days": 30}),
    *get(VIEWER, "/", "/search/?q=x", "/metrics", "/condor_progress.py", "/questions/{question}/"),
    *get(OPERATOR, "/upload/"),
    *post(OPERATOR, "/upload/", {"name": "dumped", "files": DUMP}),
    *get(VIEWER, "/usage/?pool=test", "/usage/history/?pool=test"),
    *post(OPERATOR, "/usage/history/?pool=test", {"files": DUMP}),
    *get(VIEWER, "/jobs/", "/jobs/{job}/", "/owners/", "/workflows/", "/sites/"),
    *post(VIEWER, "/jobs/{job}/"),
    *get(VIEWER, "/jobs/clusters/"),
    *post(VIEWER, "/jobs/columns/", {"columns": "owner"}),
    *get(VIEWER, "/query/", "/query/?constraint=true", "/query/names/constraint/?constraint=Ow"),
    *post(VIEWER, "/query/", {"constraint": "true"}),
    *post(VIEWER, "/query/saved/", {"name": "new"}),
    *post(ADMINISTRATOR, "/query/saved/{savedquery}/delete/"),  # someone else's
    *get(VIEWER, "/groups/", "/groups/users/"),
    *get(VIEWER, "/owners/home/?name=user01"),
    *get(VIEWER, "/owners/home/parts/breakdowns/?name=user01"),
    *get(VIEWER, "/owners/home/parts/right-sizing/?name=user01"),
    *get(VIEWER, "/efficiency/", "/efficiency/group/?by=owner&name=user01"),
    *get(VIEWER, "/right-sizing/", "/right-sizing/advice/?by=owner&name=user01"),
    *get(VIEWER, "/machines/", "/machines/node.example/", "/slots/", "/capacity/"),
    *get(VIEWER, "/demand/", "/daemons/", "/daemons/{daemon}/"),
    *get(VIEWER, "/coverage/", "/coverage/map/", "/coverage/deployed/"),
    *get(VIEWER, "/coverage/own/Owner/", "/coverage/own/Owner/jobs/"),
    *post(VIEWER, "/coverage/deployed/", {"attribute": "Owner"}),
    *get(VIEWER, "/problems/", "/held/", "/held/commands/?code=3"),
    *post(VIEWER, "/why-idle/", {"job": "{job}"}),
    *post(OPERATOR, "/problems/{problem}/acknowledge/", {"hours": 1, "note": "Seen"}),
    *get(VIEWER, "/queues/", "/queues/{queue}/", "/queues/{queue}/jobs/", "/ces/{computeelement}/"),
    *get(VIEWER, "/workers/", "/workers/{worker}/", "/throttling/", "/throttling/decisions/"),
    *post(OPERATOR, "/queues/{queue}/pause/", PAUSE),
    *post(OPERATOR, "/queues/{queue}/ces/{computeelement}/pause/", PAUSE),
    *post(OPERATOR, "/queues/{queue}/write-off/"),
    *post(OPERATOR, "/queues/{queue}/remove-waiting/"),
    *post(OPERATOR, "/workers/{worker}/remove/"),
    *post(OPERATOR, "/queues/{queue}/request/", {"count": 1, "key": "new"}),
    *post(OPERATOR, "/queues/{queue}/try-now/", writes=False),
    *post(OPERATOR, "/worker-requests/{workerrequest}/cancel/"),
    *post(OPERATOR, "/queues/{queue}/strays/adopt/"),
    *post(OPERATOR, "/queues/{queue}/strays/remove/"),
    *post(OPERATOR, "/submission/", {"reason": "Maintenance"}),
    *get(VIEWER, "/activity/", "/actions/{action}/"),
    *get(ADMINISTRATOR, "/actions/new/?job={job}"),
    *post(ADMINISTRATOR, "/actions/new/?job={job}", {"kind": "hold", "reason": "Why"}),
    *post(ADMINISTRATOR, "/actions/{preview}/"),
    *get(ADMINISTRATOR, "/start/pool/", "/start/pool/{pool}/", "/start/pool/{pool}/settings/"),
    *post(ADMINISTRATOR, "/start/pool/", {"name": "new", "collector": "127.0.0.1:9"}),
    *post(ADMINISTRATOR, "/start/pool/{pool}/"),
    *post(ADMINISTRATOR, "/start/pool/{pool}/settings/", AS_SHOWN),
    *get(OPERATOR, "/start/queue/", "/start/queue/{queue}/", "/start/queue/{queue}/demand/"),
    *post(ADMINISTRATOR, "/start/queue/", FIRST_QUEUE),
    *post(OPERATOR, "/start/queue/{queue}/"),
    *get(ADMINISTRATOR, "/start/queue/{queue}/settings/"),
    *post(ADMINISTRATOR, "/start/queue/{queue}/settings/", AS_SHOWN),
    *post(OPERATOR, "/start/queue/{queue}/test/", {"seen": "{workerrequest}"}),
    *post(OPERATOR, "/start/queue/{queue}/demand/", {"demand": "on-request", "max_workers": 1}),
]

API = [  # under /api/v1/
    *get(VIEWER, "", "schema/", "docs/", "search/?q=x", "questions/{question}/"),
    *get(VIEWER, "pools/", "pools/test/", "pools/test/trend/", "schedds/", "gaps/", "dumps/"),
    *post(OPERATOR, "dumps/", {"pool": "dumped", "files": DUMP}),
    *get(VIEWER, "usage/", "usage/imports/"),
    *post(OPERATOR, "usage/imports/", {"pool": "test", "files": DUMP}),
    *get(VIEWER, "jobs/", "jobs/{job}/", "owners/", "workflows/", "sites/", "machines/", "slots/"),
    *get(VIEWER, "workflow-progress/", "dags/{dag}/"),
    *get(VIEWER, "right-sizing/", "right-sizing/advice/?by=owner&name=user01"),
    *get(VIEWER, "capacity/", "capacity/sites/"),
    *get(VIEWER, "jobs/{job}/runs/", "clusters/"),
    *post(VIEWER, "jobs/{job}/ad/"),
    *post(VIEWER, "queries/", {"constraint": "true"}),
    *get(VIEWER, "queries/{result}/", "queries/{result}/rows/"),
    *get(VIEWER, "saved-queries/", "saved-queries/{savedquery}/"),
    *post(VIEWER, "saved-queries/", {"name": "new"}),
    Right(ADMINISTRATOR, "DELETE", "saved-queries/{savedquery}/", writes=True),  # someone else's
    *get(VIEWER, "groups/", "groups/users/"),
    *get(VIEWER, "history/now/?by=owner&name=user01", "history/trend/?by=owner&name=user01"),
    *get(VIEWER, "history/endings/?by=owner&name=user01", "history/marks/"),
    *get(VIEWER, "demand/", "demand/totals/"),
    *get(VIEWER, "daemons/", "daemons/{daemon}/", "daemons/{daemon}/trend/"),
    *get(VIEWER, "efficiency/", "efficiency/group/?by=owner&name=user01"),
    *get(VIEWER, "activity/", "job-actions/", "job-actions/{action}/"),
    *get(VIEWER, "job-actions/{action}/targets/"),
    *post(ADMINISTRATOR, "job-actions/", HOLD),
    *post(ADMINISTRATOR, "job-actions/{preview}/confirm/"),
    *get(VIEWER, "problems/", "problems/{problem}/", "held/", "nodes/node.example/"),
    *post(VIEWER, "why-idle/", {"job": "{job}"}),
    *post(OPERATOR, "problems/{problem}/acknowledge/", {"hours": 1, "note": "Seen"}),
    *editable(OPERATOR, "checklists/", {"name": "new", "entries": []}, "own/", patch=False),
    *post(OPERATOR, "checklists/own/table/", {"markdown": TABLE}),
    *get(VIEWER, "coverage/", "coverage/Owner/?checklist=own"),
    *get(VIEWER, "coverage/Owner/jobs/?checklist=own", "coverage/Owner/trend/?checklist=own"),
    *post(VIEWER, "coverage/is-deployed/", {"attribute": "Owner"}),
    *editable(OPERATOR, "queues/", {"name": "new"}, "{spare_queue}/"),
    *get(VIEWER, "queues/{queue}/ces/", "queues/{queue}/trend/", "batch/cluster/"),
    *post(VIEWER, "queues/{queue}/size/", writes=False),
    *post(OPERATOR, "queues/{queue}/pause/", PAUSE),
    *post(OPERATOR, "queues/{queue}/write-off/"),
    *post(OPERATOR, "queues/{queue}/remove-waiting/"),
    *post(OPERATOR, "workers/{worker}/remove/"),
    *editable(ADMINISTRATOR, "templates/", TEMPLATE, "{submittemplate}/"),
    *get(VIEWER, "configuration/", "thresholds/"),
    *post(OPERATOR, "configuration/", {"yaml": "sites: [new]"}),
    Right(OPERATOR, "PUT", "thresholds/", AS_SHOWN),
    Right(OPERATOR, "PATCH", "thresholds/", {"held_jobs": 7}, writes=True),
    *get(VIEWER, "queues/{queue}/strays/"),
    *post(OPERATOR, "queues/{queue}/strays/adopt/"),
    *post(OPERATOR, "queues/{queue}/strays/remove/"),
    *editable(OPERATOR, "ces/", {"name": "new.example"}, "{computeelement}/"),
    *post(OPERATOR, "ces/{computeelement}/pause/", PAUSE),
    *editable(ADMINISTRATOR, "credentials/", {"name": "new", "path": "/new"}, "{credential}/"),
    *get(VIEWER, "queues/{queue}/credentials/"),
    *editable(OPERATOR, "resource-types/", {"name": "NEW"}, "{resourcetype}/"),
    *get(VIEWER, "workers/", "workers/{worker}/", "decisions/", "submission/"),
    *get(VIEWER, "workers/{worker}/output/", "workers/failures/", "workers/trend/"),
    *get(VIEWER, "worker-requests/", "worker-requests/{workerrequest}/"),
    *post(OPERATOR, "worker-requests/", {"queue": "busy", "count": 1}),
    *post(OPERATOR, "worker-requests/{workerrequest}/cancel/"),
    Right(OPERATOR, "PUT", "submission/", AS_SHOWN),
    Right(OPERATOR, "PATCH", "submission/", {"submitting": False}, writes=True),
    *get(VIEWER, "throttles/", "throttle-episodes/"),
    *post(OPERATOR, "throttles/{queue}/try-now/", writes=False),
    *post(VIEWER, "policies/replay/", POLICY, writes=False),
    *post(VIEWER, "policies/{policy}/replay/", POLICY, writes=False),
    *editable(OPERATOR, "policies/", POLICY, "{policy}/", patch=False),
    *post(VIEWER, "policies/{policy}/preview/", POLICY, writes=False),
    *editable(OPERATOR, "downtimes/", DOWNTIME, "{downtime}/"),
    *get(VIEWER, "policy-versions/", "policy-versions/{policyversion}/"),
    *post(OPERATOR, "policy-versions/{policyversion}/revert/"),
    *post(OPERATOR, "policy-versions/{policyversion}/undo/"),
]

# Who may view, add, change (or revert) and delete.
OPERATED = OPERATOR, OPERATOR, OPERATOR, OPERATOR
ONE_ROW = OPERATOR, NOBODY, OPERATOR, NOBODY
RECORDED = OPERATOR, NOBODY, NOBODY, NOBODY
SET_UP = OPERATOR, ADMINISTRATOR, ADMINISTRATOR, ADMINISTRATOR
PRIVATE = ADMINISTRATOR, ADMINISTRATOR, ADMINISTRATOR, ADMINISTRATOR

ADMIN_MODELS = {
    "auth/group": PRIVATE,
    "auth/user": PRIVATE,
    "axes/accessattempt": (ADMINISTRATOR, NOBODY, ADMINISTRATOR, ADMINISTRATOR),
    "axes/accessfailurelog": (ADMINISTRATOR, NOBODY, ADMINISTRATOR, ADMINISTRATOR),
    "axes/accesslog": (ADMINISTRATOR, NOBODY, ADMINISTRATOR, ADMINISTRATOR),
    "checklists/checklist": OPERATED,
    "checklists/entry": OPERATED,
    "django_celery_beat/clockedschedule": PRIVATE,
    "django_celery_beat/crontabschedule": PRIVATE,
    "django_celery_beat/intervalschedule": PRIVATE,
    "django_celery_beat/periodictask": PRIVATE,
    "django_celery_beat/solarschedule": PRIVATE,
    "jobs/historygap": RECORDED,
    "jobs/job": RECORDED,
    "pools/daemon": (OPERATOR, NOBODY, NOBODY, ADMINISTRATOR),
    "pools/pool": SET_UP,
    "pools/schedd": (OPERATOR, NOBODY, NOBODY, ADMINISTRATOR),
    "pools/slot": RECORDED,
    "portal/apitoken": (ADMINISTRATOR, NOBODY, NOBODY, ADMINISTRATOR),
    "problems/channel": PRIVATE,
    "problems/problem": RECORDED,
    "problems/thresholds": ONE_ROW,
    "queues/computeelement": OPERATED,
    "queues/credential": SET_UP,
    "queues/queue": OPERATED,
    "queues/resourcetype": OPERATED,
    "queues/site": OPERATED,
    "queues/sitefamily": OPERATED,
    "queues/submittemplate": SET_UP,
    "queues/switch": ONE_ROW,
    "queues/worker": RECORDED,
    "throttling/downtime": OPERATED,
    "throttling/policy": OPERATED,
    "throttling/policyversion": (OPERATOR, NOBODY, OPERATOR, NOBODY),
}

# The actions on a list, besides deleting.
ADMIN_ACTIONS = {
    "axes/accessattempt": {"cleanup_expired_attempts": ADMINISTRATOR},
    "django_celery_beat/periodictask": dict.fromkeys(
        ("enable_tasks", "disable_tasks", "toggle_tasks", "run_tasks"), ADMINISTRATOR
    ),
    "pools/pool": {"test_connection": ADMINISTRATOR},
    "problems/channel": {"send_test": ADMINISTRATOR},
    "queues/worker": {"write_off": OPERATOR},
}

ADMIN_PAGES = [  # under /admin/
    *get(OPERATOR, "", "queues/", "queues/queue", "jsi18n/", "r/{queue_type}/{queue}/"),
    *get(OPERATOR, "autocomplete/?app_label=queues&model_name=queue&field_name=site"),
    *post(OPERATOR, "logout/", writes=False),
    *get(OPERATOR, "password_change/", "password_change/done/"),
    *post(OPERATOR, "password_change/", NEW_PASSWORD),
    *get(ADMINISTRATOR, "auth/user/{user}/password/"),
    *post(ADMINISTRATOR, "auth/user/{user}/password/", SET_PASSWORD),
    *get(OPERATOR, "checklists/checklist/import/", "checklists/checklist/{checklist}/export/"),
    *post(OPERATOR, "checklists/checklist/import/", {"name": "own", "text": TABLE}),
    *post(ADMINISTRATOR, "queues/submittemplate/preview/", {"text": "queue"}, writes=False),
    *post(OPERATOR, "throttling/policy/{policy}/replay/", writes=False),
    *post(OPERATOR, "throttling/policy/{policy}/preview/", writes=False),
]
