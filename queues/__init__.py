"""Sites, queues, CEs and workers: their statistics, sizes, submission and tracking."""
