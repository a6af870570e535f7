"""Job ads: synchronising queues and history, progress, and rollups."""
