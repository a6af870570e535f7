"""Stores the accounting ads of a poll."""

from pools.condor import OtherAds
from pools.models import Pool
from pools.polling.leases import Lease
from shares.accounts import ATTRIBUTES, accounts_of, lists_groups
from shares.models import AccountingAds


def store_accounts(pool: Pool, ads: OtherAds, lease: Lease) -> None:
    """The groups outlast a stopped negotiator, since a change in them has every job read again."""
    stored = AccountingAds.objects.filter(pool=pool)
    names = sorted({name for accounts in accounts_of(ads) for name in accounts.group_names})
    with lease.transaction():
        if not lists_groups(ads) and not pool.is_dump:
            stored.update(listed=False)
            return
        stored.delete()
        if ads["Accounting"]:
            stored.create(pool=pool, ads={my_type: ads[my_type] for my_type in ATTRIBUTES})
        pool.save_fields(group_names=names)
