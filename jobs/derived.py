"""What CMS would like its jobs to publish, and can be worked out from what they do."""

import re
from functools import lru_cache

from pools.condor.plan import Value, Values
from pools.values import first_label

# The attribute that each column stands in for.
STANDS_IN_FOR = {"cms_primaryinputlocation": "input_location", "primarydataset": "primary_dataset"}


def primary_dataset(ad: Values) -> str | None:
    if named := first_label(ad, ("crab_primarydataset",)):
        return named
    dataset = first_label(ad, ("desired_cmsdataset",)) or ""
    return (dataset.split("/")[1] or None) if dataset.startswith("/") else None


def input_location(ad: Values, site: str | None) -> str | None:
    """Whether the job was matched to a site that holds its dataset: planned reading, not actual."""
    if not site or not all(
        first_label(ad, (n,)) for n in ("desired_cmsdataset", "desired_cmsdatalocations")
    ):
        return None
    return "Onsite" if _sites(site) & _sites(ad["desired_cmsdatalocations"]) else "Offsite"


@lru_cache(maxsize=1024)
def _sites(names: Value) -> set[str]:
    return {name.removesuffix("_disk") for name in re.findall(r"[^,\s]+", str(names).lower())}
