"""Old history files, added to the usage of a live pool."""
