"""ClassAd queries of a pool: running them, their results, and those that people save."""
