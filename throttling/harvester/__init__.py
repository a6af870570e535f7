"""Reads the configuration of PanDA Harvester."""
