"""One real object of each kind that a URL can name."""

from datetime import timedelta

from axes.models import AccessAttempt, AccessFailureLog, AccessLog
from django.contrib.auth.models import Group, User
from django.contrib.contenttypes.models import ContentType
from django.utils import timezone
from django_celery_beat import models as beat

from actions import previews, selection
from actions.models import Access, Action
from checklists.models import Checklist
from jobs.models import HistoryGap, Job
from pools.models import Question, Schedd, Slot
from portal.models import ApiToken
from problems.models import Channel, Problem, Thresholds
from queries.models import SavedQuery
from queries.tasks import start_query
from queues import models as queues
from tests.fakes import SCHEDD
from tests.throttling.conftest import rule, serve
from throttling.models import PolicyVersion
from throttling.rules import policies


def make_objects(fake):
    """By their model's name. The admin edits and deletes `spare_NAME`, where there is one."""
    fake.a.submit()
    fake.a.submit(JobUniverse=7, JobStatus=2, DAG_NodesTotal=1, DAG_NodesDone=0)
    fake.add_slot("slot1@node.example")
    fake.advertise("Negotiator", "cm.example")
    fake.poll()
    now, pool, schedd = timezone.now(), fake.pool, Schedd.objects.get()
    user = User.objects.create_user("other", password="a long password")
    ApiToken.issue(user, "script", 30)
    checklist = Checklist.objects.create(name="own", title="Own")
    queue = queues.Queue.objects.create(
        name="busy",
        pool=pool,
        mode="dry-run",
        schedd=SCHEDD,
        cores=1,
        memory_mb=2000,
        max_workers=5,
        template=queues.SubmitTemplate.objects.get(name="local-pilot"),
    )
    policy = serve([queue], rule("both", "cores", 10))
    policies.store(policy, policies.content_of(policy) | {"logic": "AND"}, user, "changed")
    Access.objects.create(pool=pool, enabled=True, token="d.e.f", collector=pool.collector)
    action, preview = (hold_as_administrator(pool) for _ in range(2))
    # However long the test takes, the schedd stays fresh and the preview stays open.
    Schedd.objects.update(fresh_until=now + timedelta(days=1))
    Action.objects.update(deadline=now + timedelta(days=1))
    Action.objects.filter(pk=action.pk).update(confirmed_at=now, ended_at=now)
    rows = [
        action,
        *(
            pool,
            schedd,
            user,
            checklist,
            queue,
            policy,
            Job.objects.get(cluster=1),
            Slot.objects.get(),
        ),
        *(Thresholds.get(), queues.Switch.get(), ApiToken.objects.get()),
        PolicyVersion.objects.earliest("pk"),
        Group.objects.create(name="Template authors"),
        *(
            model.objects.create(username="other", **fields)
            for model, fields in (
                (AccessAttempt, {"failures_since_start": 1}),
                (AccessFailureLog, {}),
                (AccessLog, {}),
            )
        ),
        beat.PeriodicTask.objects.first(),
        beat.IntervalSchedule.objects.first(),
        beat.ClockedSchedule.objects.create(clocked_time=now),
        beat.CrontabSchedule.objects.create(),
        beat.SolarSchedule.objects.create(event="sunrise", latitude=0, longitude=0),
        pool.daemons.get(),
        checklist.entries.create(attribute="Owner"),
        HistoryGap.objects.create(schedd=schedd, starts_at=now, ends_at=now, found_at=now),
        Question.objects.create(pool=pool, topic="whole_ad", asked_by=user),
        start_query(pool, {}, user.pk),
        SavedQuery.objects.create(name="own", owner=user, shared=True),
        Channel.objects.create(name="chat", url="json://127.0.0.1:9", enabled=False),
        Problem.objects.create(pool=pool, kind="stalled", subject="w", started_at=now),
        queues.Site.objects.create(name="site"),
        queues.SiteFamily.objects.create(name="family"),
        queues.ComputeElement.objects.create(name="ce.example"),
        queues.Credential.objects.create(name="own", path="/tokens"),
        queues.ResourceType.objects.create(name="OWN"),
        queues.SubmitTemplate.objects.create(name="own", text=queue.template.text),
        queue.workers.create(state="submitted", unaccounted=True, schedd=schedd),
        queues.StrayPilot.objects.create(schedd=schedd, cluster=9, account="portal", queue=queue),
        queue.downtimes.create(name="own", starts_at=now - timedelta(days=1), ends_at=now),
        queue.requests.create(key="k", count=1, open_until=now + timedelta(hours=1)),
    ]
    return {row._meta.model_name: row for row in rows} | {
        "preview": preview,
        "dag": Job.objects.get(universe=7),
        "spare_queue": queues.Queue.objects.create(name="spare"),
        "queue_type": ContentType.objects.get_for_model(queue),
    }


def hold_as_administrator(pool):
    jobs = selection.select(pool, Job.objects.values_list("pk", flat=True))
    user = User.objects.filter(is_superuser=True).first() or User.objects.first()
    return previews.of_jobs(Action(kind="hold", reason="Why"), pool, user, jobs)
