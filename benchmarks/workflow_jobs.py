"""What `workflows` runs inside a portal. It stores jobs directly, since a poll would take long."""

from datetime import timedelta

from django.db import connection
from django.utils import timezone

from jobs.columns import Labels, job_row
from jobs.ingest import rollups
from jobs.models import Job, PollState, hour_of
from pools.bulk import insert
from pools.condor import in_batches
from pools.models import Pool

HOURS, WORKFLOWS, OWNERS = 30 * 24, 48, 8
DAG, FACTORY = 1, 2  # their clusters


def fill(jobs):
    """Returns the id of the DAGMan job."""
    now, fifth = timezone.now(), jobs // 5
    fresh = {"polled_at": now, "fresh_until": now + timedelta(days=1)}
    pool = Pool.objects.create(name="large", collector="127.0.0.1:9", polling=False, **fresh)
    schedd = pool.schedds.create(name="large.example", listed_at=now, **fresh)
    PollState.objects.create(
        schedd=schedd,
        queue_read_at=now,
        history_read_at=now,
        unmaterialized_jobs=fifth,
        factories={FACTORY: fifth},
    )
    labels, time = Labels.of(pool), int(now.timestamp())

    def row(ad):
        job = job_row(ad, labels, time)
        ended_hour = job["ended_at"] and hour_of(job["ended_at"])
        del job["desired_sites"]
        return job | {
            **{"cluster": ad["clusterid"], "proc": ad.get("procid", 0), "global_id": "job"},
            **{"schedd_id": schedd.pk, "queued": not ended_hour, "ended_hour": ended_hour},
            **{"verdicts_id": 0, "results_id": 0, "stamp": 0, "read_time": time, "generation": 0},
            **{"has_copy": False, "is_costly": False},
            "group_hash": hash((job["workflow"], job["succeeded"])),
        }

    for ads in in_batches(_ads(fifth, time), 20_000):
        insert(Job, [row(ad) for ad in ads])
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
        rollups.roll_up_queue(schedd)
        rollups.roll_up_hours(schedd, range(hour_of(now) - HOURS, hour_of(now) + 1))
        cursor.execute("VACUUM ANALYZE" if connection.vendor == "postgresql" else "ANALYZE")
    return Job.objects.get(cluster=DAG).pk


def _ads(fifth, now):
    began = now - HOURS * 3600
    dag = {"jobbatchname": "dag", "owner": "user0"}
    yield dag | {
        **{"clusterid": DAG, "jobuniverse": 7, "jobstatus": 2, "qdate": began},
        **{"dag_nodestotal": 2 * fifth, "dag_nodesdone": fifth // 2, "dag_nodesfailed": 100},
    }
    for number in range(fifth):
        # Nine in ten of the jobs that fail are followed by another attempt at their node.
        name = f"node{number - (number % 20 == 1 and number % 200 != 1)}"
        node = {"clusterid": 10 + number, "dagmanjobid": DAG, "dagnodename": name}
        yield _job(number, fifth, now) | dag | node
    for number in range(fifth):
        factory = {"clusterid": FACTORY, "procid": number, "totalsubmitprocs": 2 * fifth}
        yield _job(number, fifth, now) | dag | factory | {"jobbatchname": "factory", "qdate": began}
    for workflow in range(WORKFLOWS):
        names = {"jobbatchname": f"w{workflow}", "owner": f"user{workflow % OWNERS}"}
        for number in range(size := 3 * fifth // WORKFLOWS):
            ids = {"clusterid": 10 + fifth + number // 100 * WORKFLOWS + workflow}
            yield _job(number, size, now) | names | ids | {"procid": number % 100}


def _job(number, of, now):
    """Six in ten have ended, evenly over the month; one in ten runs, and the others wait."""
    place = number / of
    ad = {"jobuniverse": 5, "requestcpus": 1, "requestmemory": 8000, "requestdisk": 10**7}
    if place >= 0.7:
        return ad | {"jobstatus": 1, "qdate": now - 7200}
    ended = now - int(max(1 - place / 0.6, 0) * HOURS * 3600)
    ad |= {"qdate": ended - 7200, "jobcurrentstartdate": ended - 3600, "jobstatus": 2}
    ad |= {"residentsetsize_raw": 10**6 + number * 7919 % 10**6, "diskusage_raw": 10**6}
    ad |= {"remoteusercpu": 3000, "remotesyscpu": 0}
    if place >= 0.6:
        return ad
    ending = {"completiondate": ended, "exitcode": int(number % 20 == 0)}
    return ad | ending | {"jobstatus": 4, "remotewallclocktime": 3600}
