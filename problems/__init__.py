"""What needs attention, why, and who is told."""
