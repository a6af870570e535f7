"""Changes to jobs and machines, each with a preview and a record."""
