"""Pools, schedds and slots, and the sources that their ads come from."""
