"""Who used how much, by day. It outlives the jobs."""
