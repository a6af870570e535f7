"""Queries that people type. A daemon is told which attributes to send, and never the constraint."""
