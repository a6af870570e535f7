from celery import shared_task
from django.core.management import call_command
from django.utils import timezone

from pools import questions
from pools.models import Pool, Schedd
from portal import cycle
from portal.auth import sso
from portal.guides import checks
from portal.models import ApiToken
from portal.runtime import schedule
from web import background


@shared_task
def poll_pools() -> None:
    due = [poll_pool.s(pool.pk) for pool in Pool.objects.all() if cycle.needs_polling(pool)]
    background.run_all(due, expires=schedule.poll_interval_seconds())


@shared_task
def poll_pool(pool_id: int) -> None:
    for pool in Pool.objects.filter(pk=pool_id):
        schedds = cycle.poll_collector(pool)
        background.run_all(
            [poll_schedd.s(s.pk) for s in schedds], expires=pool.poll_interval_seconds
        )
        # Where the schedds are done by now, a new pool or dump need not wait for its figures.
        if (pool.is_dump or not pool.checked_at) and not pool.schedds.filter(
            polled_at=None, error=""
        ).exists():
            cycle.finish_cycle(pool)


@shared_task
def poll_schedd(schedd_id: int) -> None:
    for schedd in Schedd.objects.filter(pk=schedd_id):
        cycle.poll_schedd(schedd)


@shared_task
def compute_statistics() -> None:
    for pool in Pool.objects.all():
        cycle.compute_statistics(pool)


@shared_task
def check_pool(question_id: str) -> None:
    questions.answer(question_id, checks.try_pool)
    for pool_id in checks.pools_to_poll(question_id):
        poll_pool(pool_id)


@shared_task
def check_queue(question_id: str) -> None:
    questions.answer(question_id, checks.try_queue)
    checks.catch_up_with_pilots(question_id)


@shared_task
def confirm_roles() -> None:
    sso.confirm_roles()


@shared_task
def expire() -> None:
    cycle.expire()
    ApiToken.objects.filter(expiry__lt=timezone.now()).delete()
    call_command("clearsessions")
