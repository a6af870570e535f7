"""Attributes that jobs should carry, and how many really do."""
