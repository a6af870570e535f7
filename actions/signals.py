from django.dispatch import Signal

# Sent with `pool` and `schedd` after an action, or with no schedd if it was on a machine.
# The receiver polls, so that the lists show the change by the time that the action has finished.
acted = Signal()
