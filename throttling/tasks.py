from celery import shared_task

from throttling import cycle


@shared_task
def run_worker_cycle() -> None:
    cycle.run()
