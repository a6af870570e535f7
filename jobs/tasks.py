from typing import Any

from celery import shared_task

from jobs.models import Job
from pools import questions
from pools.condor import CondorError, operations
from pools.models import Question
from pools.polling.readers import open_schedd


def ask_for_ad(job: Job, user: Any) -> Question:
    return questions.ask(job.schedd.pool, whole_ad, user, f"Ad of job {job.job_id}", str(job.pk))


@shared_task
def whole_ad(question_id: str) -> None:
    questions.answer(question_id, _fetch_ad)


def _fetch_ad(question: Question) -> list[tuple[str, str]]:
    job = Job.objects.filter(pk=question.subject).first()
    if job is None:
        raise CondorError("This job has expired.")
    with open_schedd(job.schedd) as reader:
        return list(reader.call(operations.whole_ad, job.schedd.location, job.key).items())
