"""Carries out a confirmed action, and records at each step what is known."""
