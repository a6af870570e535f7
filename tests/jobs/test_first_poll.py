from jobs.reports import job_counts


def test_counts_are_unknown_until_the_first_poll_has_counted_the_queue(fake):
    fake.a.submit("1.0")
    fake.a.submit("2.0")
    fake.a.finish("2.0")
    fake.a.submit("3.0")
    seen = []

    def look_at_the_pages(*_):
        seen.append(job_counts.overall(fake.pool)["queued_jobs"])
        return iter(())

    fake.a.runs = look_at_the_pages  # asked for after the history, and before the rollups are made
    fake.poll()
    assert seen == [None]
    assert job_counts.overall(fake.pool)["queued_jobs"] == 2
