"""How Django writes times in the admin. Its own English formats leave out the zone."""

DATETIME_FORMAT = "Y-m-d H:i:s T"
DATE_FORMAT = "Y-m-d"
