"""A real DAG, beside what `condor_q -dag` prints of it."""

import pytest

from jobs.models import Job
from portal import cycle
from portal.runtime import first_run
from tests.harness.condor import CondorPool
from tests.harness.processes import wait_for

pytestmark = [pytest.mark.condor, pytest.mark.slow]

# Strict, DAGMan refuses a directory under /tmp.
SETTINGS = """
DAGMAN_USE_STRICT = 0
DAGMAN_QUEUE_UPDATE_INTERVAL = 1
DAGMAN_USER_LOG_SCAN_INTERVAL = 1
"""
NODE = """
executable = /bin/sh
transfer_executable = false
arguments = "-c '$(script)'"
queue
"""
DAG = """
JOB flaky node.sub
VARS flaky script="test $(RETRY) = 1"
RETRY flaky 2
JOB bad node.sub
VARS bad script="test -e {work}/mended"
RETRY bad 1
JOB never node.sub
VARS never script="true"
PARENT bad CHILD never
JOB slow node.sub
VARS slow script="until test -e {work}/go; do sleep 1; done"
JOB last node.sub
VARS last script="true"
PARENT slow CHILD last
SUBDAG EXTERNAL inner inner.dag
"""
INNER = 'JOB one node.sub\nJOB two node.sub\nVARS ALL_NODES script="true"\n'


def submit_dag(condor):
    environment = {"CONDOR_CONFIG": str(condor.config), "PATH": f"{condor.release}/bin:/bin"}
    printed = condor.run("condor_submit_dag", "-batch-name", "night", "a.dag", env=environment)
    return int(printed.partition("submitted to cluster ")[2].partition(".")[0])


def condor_q_dag(condor):
    lines = condor.run("condor_q", "-dag", "-all").splitlines()
    names = next(line for line in lines if "BATCH_NAME" in line).split()[3:-1]
    figures = next(line for line in lines if " night " in line).split()[4:]
    return {name: int(n.replace("_", "0")) for name, n in zip(names, figures, strict=False)}


def test_a_dag_reads_as_condor_q_does_and_stays_right_through_its_rescue(db, api, page):
    with CondorPool(SETTINGS) as condor:
        files = {"node.sub": NODE, "a.dag": DAG.format(work=condor.work), "inner.dag": INNER}
        for name, text in files.items():
            (condor.work / name).write_text(text)
        pool = first_run.watch(condor.collector, "real")

        def read(cluster):
            cycle.run_cycle(pool)
            return api(f"dags/{Job.objects.get(cluster=cluster).pk}")

        first = submit_dag(condor)
        settled = "DAG_NodesDone == 2 && DAG_NodesFailed == 1 && DAG_JobsRunning == 1"
        wait_for(lambda: condor.queue(where=settled), "all but the slow node to end")
        wait_for(lambda: len(condor.queue()) == 2, "the other nodes to leave")
        dag = read(first)
        nodes, jobs = dag["nodes"], dag["queued_jobs"]
        assert condor_q_dag(condor) == {
            "DONE": nodes["done"],
            "RUN": jobs["running"],
            "IDLE": jobs["idle"],
            "TOTAL": nodes["total"],
        }
        assert nodes == {
            "total": 6,
            "done": 2,
            "running": 1,
            "waiting": 1,
            "failed": 1,
            "never_to_run": 1,
        }
        assert Job.objects.filter(dag_node="flaky").count() == 2
        assert [(each["name"], each["attempts"]) for each in dag["failed_nodes"]] == [("bad", 2)]
        assert [(sub["node"], sub["nodes"]["done"]) for sub in dag["sub_dags"]] == [("inner", 2)]

        (condor.work / "go").touch()
        condor.wait_until_gone(first)
        dag = read(first)
        assert dag["is_final"]
        words = page(f"/jobs/{dag['job']}/")
        assert "4 done 0 running 0 waiting 1 failed 1 never to run of 6" in words

        (condor.work / "mended").touch()
        second = submit_dag(condor)
        condor.wait_until_gone(second)
        rescue = read(second)
        assert (rescue["earlier_run"], rescue["failed_nodes"]) == (dag["job"], [])
        [progress] = api("workflow-progress")["results"]
        assert (progress["name"], progress["done"], progress["total"]) == ("night", 6, 6)
