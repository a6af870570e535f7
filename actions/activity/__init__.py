"""Who changed what: read from the records that each kind of change already leaves."""
