"""Tools for a clone of the project. They are not in the wheel."""
