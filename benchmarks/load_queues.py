"""What `throttling` and `replay` run inside a portal."""

from queues.models import ComputeElement, Queue, QueueCE, Site, SiteFamily

CES_A_SITE = 3


def make_queues(count, sites, families):
    """Queue number n is at site `n % sites`, with all its CEs."""
    family = SiteFamily.objects.bulk_create(SiteFamily(name=f"f{n}") for n in range(families))
    site = Site.objects.bulk_create(Site(name=f"s{n}") for n in range(sites))
    ces = ComputeElement.objects.bulk_create(
        ComputeElement(name=f"ce{n}") for n in range(sites * CES_A_SITE)
    )
    queues = Queue.objects.bulk_create(
        Queue(name=f"q{n}", site=site[n % sites], family=family[n % families]) for n in range(count)
    )
    QueueCE.objects.bulk_create(
        QueueCE(queue=queue, ce=ces[n % sites * CES_A_SITE + k])
        for n, queue in enumerate(queues)
        for k in range(CES_A_SITE)
    )
    return queues
